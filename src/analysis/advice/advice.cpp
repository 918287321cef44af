#include "analysis/advice/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "topology/routes.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

bool is_usable_for_jobs(const Gpu& gpu) {
    return gpu.state == GpuState::present || gpu.state == GpuState::measurable ||
           gpu.state == GpuState::busy;
}

std::optional<RemoteNumaNode> find_farthest_numa_node(
    const Machine& machine, const Gpu& gpu, const PreferredNumaNodes& preferred_numa_nodes) {
    const auto find_route_from = [&](const std::string& numa_node_id) {
        return find_route(machine, numa_node_id, gpu.id).value_or(Route{});
    };
    const double local_peak =
        preferred_numa_nodes.empty()
            ? 0
            : find_route_from(preferred_numa_nodes.front()).peak_bandwidth.value_or(0);
    std::vector<RemoteNumaNode> remote_numa_nodes;
    for (const auto& numa_node : machine.numa_nodes) {
        if (numa_node.kind != NumaKind::dram || preferred_numa_nodes.empty() ||
            std::ranges::count(preferred_numa_nodes, numa_node.id) > 0) {
            continue;
        }
        const auto route = find_route_from(numa_node.id);
        remote_numa_nodes.push_back(
            {.numa_node_id = numa_node.id,
             .crosses_sockets =
                 std::ranges::count(route.links, LinkKind::socket, &Link::kind) > 0});
        if (route.peak_bandwidth > 0 && local_peak > route.peak_bandwidth) {
            remote_numa_nodes.back().peak_ratio = local_peak / *route.peak_bandwidth;
        }
    }
    if (remote_numa_nodes.empty()) {
        return std::nullopt;
    }
    return std::ranges::max(remote_numa_nodes, {}, [](const RemoteNumaNode& remote_numa_node) {
        return std::pair(remote_numa_node.peak_ratio, remote_numa_node.crosses_sockets);
    });
}

/// Returns true if the GPU ordinals of the run are also valid for a job that has the whole node.
/// They are not if the runtime did not enumerate a GPU (broken or not allocated), or if a GPU is
/// partitioned.
bool has_node_wide_ordinals(const Machine& machine) {
    return std::ranges::none_of(machine.gpus, [](const Gpu& gpu) {
        // The `ignored` state that --gpu sets hides any other reason why the runtime lacks a GPU.
        const bool is_invisible = gpu.state == GpuState::ignored && !gpu.ordinal;
        return gpu.state == GpuState::not_granted || gpu.state == GpuState::broken ||
               is_invisible || !gpu.partitions.empty();
    });
}

/// Returns the ordinal of `gpu` in a job that has the whole node. For CUDA this is the index in PCI
/// bus order. ROCm cannot be set to that order, so the recorded ordinal is used if there is one.
int get_node_wide_ordinal(const Machine& machine, const Gpu& gpu) {
    if (gpu.vendor == Vendor::amd && gpu.ordinal) {
        return *gpu.ordinal;
    }
    return static_cast<int>(std::count_if(machine.gpus.data(), &gpu, [&](const Gpu& other_gpu) {
        return other_gpu.vendor == gpu.vendor &&
               (is_usable_for_jobs(other_gpu) || other_gpu.state == GpuState::ignored);
    }));
}

EnvironmentAssignments make_gpu_selection_variables(const Machine& machine, const Gpu& gpu,
                                                    bool uses_ordinals) {
    const auto selector =
        uses_ordinals ? std::to_string(get_node_wide_ordinal(machine, gpu)) : gpu.uuid;
    if (gpu.vendor == Vendor::amd) {
        return {{"ROCR_VISIBLE_DEVICES", selector}};
    }
    EnvironmentAssignments variables{{"CUDA_VISIBLE_DEVICES", selector}};
    if (uses_ordinals) {
        variables.emplace_back("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    }
    return variables;
}

}  // namespace

Advice compute_advice(const Run& run, std::optional<std::size_t> gpu_count) {
    const auto& machine = run.machine;
    const auto preferred_numa_nodes_by_gpu = find_preferred_numa_nodes(run);
    const auto effects = compute_placement_effects(run);
    const auto allocated_cpus = get_allocated_cpus(machine);
    Advice advice;
    GpuList usable_gpus;
    for (const auto& gpu : machine.gpus) {
        if (is_usable_for_jobs(gpu)) {
            usable_gpus.push_back(&gpu);
        }
    }
    if (usable_gpus.size() > max_candidate_gpu_count) {
        throw InputError(fmt::format("the node has {} GPUs, but advise supports at most {}",
                                     usable_gpus.size(), max_candidate_gpu_count));
    }
    for (const auto* gpu : usable_gpus) {
        const auto& preferred_numa_nodes = preferred_numa_nodes_by_gpu.at(gpu->id);
        const auto effect = std::ranges::find(effects, gpu->id, &PlacementEffect::gpu_id);
        advice.gpu_advice.push_back(
            {.binding = make_rank_binding(
                 machine, gpu, preferred_numa_nodes,
                 assign_cpus_to_ranks(machine, {preferred_numa_nodes}, allocated_cpus).front()),
             .preferred_numa_nodes = preferred_numa_nodes,
             .measured_penalty = effect != effects.end() ? std::optional(*effect) : std::nullopt,
             .farthest_numa_node = find_farthest_numa_node(machine, *gpu, preferred_numa_nodes)});
    }
    if (gpu_count) {
        if (*gpu_count > usable_gpus.size()) {
            throw InputError(fmt::format("--gpus {} is too large: the node has {}", *gpu_count,
                                         format_count(usable_gpus.size(), "usable GPU")));
        }
        if (*gpu_count > 1) {
            advice.p2p_selection = select_gpus_for_peer_traffic(run, usable_gpus, *gpu_count);
        }
        advice.h2d_selection = select_gpus_for_host_traffic(run, usable_gpus, *gpu_count);
    }
    return advice;
}

JobAdvice compute_job_advice(const Run& run, const GpuList& gpus) {
    const auto& machine = run.machine;
    const auto preferred_numa_nodes_by_gpu = find_preferred_numa_nodes(run);
    std::vector<PreferredNumaNodes> preferred_numa_nodes_by_rank;
    for (const auto* gpu : gpus) {
        preferred_numa_nodes_by_rank.push_back(preferred_numa_nodes_by_gpu.at(gpu->id));
    }
    const auto cpus_by_rank =
        assign_cpus_to_ranks(machine, preferred_numa_nodes_by_rank, get_allocated_cpus(machine));
    const bool uses_ordinals = has_node_wide_ordinals(machine);
    const bool has_uuids = std::ranges::all_of(gpus, [](const Gpu* gpu) {
        return gpu->uuid.starts_with("GPU-") && gpu->partitions.empty();
    });
    JobAdvice job_advice{.has_gpu_selection_variables = uses_ordinals || has_uuids,
                         .has_whole_node = uses_ordinals && !run.is_shared};
    for (std::size_t rank = 0; rank < gpus.size(); ++rank) {
        auto binding = make_rank_binding(machine, gpus[rank], preferred_numa_nodes_by_rank[rank],
                                         cpus_by_rank[rank]);
        binding.rank = static_cast<int>(rank);
        if (job_advice.has_gpu_selection_variables) {
            const auto selection_variables =
                make_gpu_selection_variables(machine, *gpus[rank], uses_ordinals);
            binding.variables.insert(binding.variables.begin(), selection_variables.begin(),
                                     selection_variables.end());
        }
        job_advice.rank_bindings.push_back(std::move(binding));
    }
    return job_advice;
}

}  // namespace linkmeter
