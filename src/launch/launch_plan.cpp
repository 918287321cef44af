#include "launch/launch_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "run/gpu_states.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {

LaunchPlan::LaunchPlan(const Run& run, LocalJob job, Environment environment,
                       const LaunchOptions& options)
    : machine_(&run.machine),
      job_(std::move(job)),
      environment_(std::move(environment)),
      keeps_all_gpus_visible_(options.keeps_all_gpus_visible),
      preferred_numa_nodes_by_gpu_(find_preferred_numa_nodes(run)),
      visible_devices_(find_visible_devices(run.machine, environment_)),
      are_only_own_gpus_visible_(!visible_devices_.devices.empty() &&
                                 std::ssize(visible_devices_.devices) <= job_.gpus_per_rank) {
    if (!options.gpu_selectors.empty()) {
        restrict_to_requested_gpus(options.gpu_selectors);
    }
    if (are_only_own_gpus_visible_) {
        gpus_per_rank_ = visible_devices_.devices.size();
    } else if (job_.gpus_per_rank > 1 &&
               visible_devices_.devices.size() ==
                   job_.gpus_per_rank * job_.allowed_cpus_by_rank.size()) {
        gpus_per_rank_ = job_.gpus_per_rank;
    }
    if (!job_.is_rank_count_known) {
        // Round the rank count up to a multiple of the device count. One rank per GPU is the most
        // likely count, and any higher multiple would give this rank the same GPU.
        job_.allowed_cpus_by_rank.resize(
            round_up(job_.allowed_cpus_by_rank.size(),
                     std::max(visible_devices_.devices.size(), 1UL)),
            job_.allowed_cpus_by_rank.back() == job_.job_cpus ? job_.job_cpus : CpuSet{});
    }
    if (are_only_own_gpus_visible_) {
        device_group_index_by_rank_.resize(job_.allowed_cpus_by_rank.size());
    } else if (!visible_devices_.devices.empty()) {
        assign_gpus();
    }
}

void LaunchPlan::restrict_to_requested_gpus(const std::vector<std::string>& gpu_selectors) {
    auto filtered_machine = *machine_;
    select_gpus(filtered_machine, gpu_selectors);
    std::vector<VisibleDevice> requested_devices;
    for (const auto& gpu : filtered_machine.gpus) {
        if (gpu.state == GpuState::ignored) {
            continue;
        }
        const auto previous_count = requested_devices.size();
        std::ranges::copy_if(
            visible_devices_.devices, std::back_inserter(requested_devices),
            [&](const VisibleDevice& device) { return device.gpu == machine_->find_gpu(gpu.id); });
        if (requested_devices.size() == previous_count) {
            throw InputError(fmt::format(
                "--gpu selects {}, which is not among the GPUs visible to this job", gpu.id));
        }
    }
    visible_devices_.devices = requested_devices;
}

/// Returns true if each of `rank_count` ranks sees only its own GPU and the node has exactly that
/// many unpartitioned GPUs. A rank then knows which GPUs the other ranks have: all remaining ones.
bool LaunchPlan::has_one_rank_per_gpu(std::size_t rank_count) const {
    return are_only_own_gpus_visible_ && rank_count == machine_->gpus.size() &&
           std::ranges::all_of(machine_->gpus,
                               [](const Gpu& gpu) { return gpu.partitions.empty(); });
}

/// Assigns a device group to each rank. Every group gets `rank_count / group_count` ranks, and
/// `extra_rank_count` groups get one more. There is one pass per locality, nearest first. In each
/// pass, an unassigned rank takes the group with the fewest ranks among those that are at most that
/// far from its CPUs and are not full. The group index `group_count` means unassigned.
void LaunchPlan::assign_gpus() {
    const auto rank_count = job_.allowed_cpus_by_rank.size();
    const auto group_count = visible_devices_.devices.size() / gpus_per_rank_;
    const bool are_all_rank_cpus_known =
        std::ranges::none_of(job_.allowed_cpus_by_rank, &CpuSet::empty);
    std::map<std::vector<int>, std::vector<Locality>> localities_by_cpus;
    const auto get_localities = [&](std::size_t rank) -> const std::vector<Locality>& {
        const auto& cpus =
            are_all_rank_cpus_known ? job_.allowed_cpus_by_rank[rank] : job_.job_cpus;
        auto& group_localities = localities_by_cpus[cpus.ids];
        while (group_localities.size() < group_count) {
            const auto preferred_numa_nodes = get_preferred_numa_nodes(
                visible_devices_.devices[group_localities.size() * gpus_per_rank_].gpu);
            group_localities.push_back(get_locality(*machine_, preferred_numa_nodes, cpus));
        }
        return group_localities;
    };
    std::vector<std::size_t> ranks_per_group(group_count);
    auto extra_rank_count = rank_count % group_count;
    device_group_index_by_rank_.assign(rank_count, group_count);
    for (const auto max_locality :
         {Locality::same_numa_node, Locality::same_package, Locality::remote}) {
        for (std::size_t rank = 0; rank < rank_count; ++rank) {
            auto& selected_group_index = device_group_index_by_rank_[rank];
            if (selected_group_index != group_count) {
                continue;
            }
            const auto& localities = get_localities(rank);
            // Starts at the rank count of a full group, so that a full group is never selected.
            auto lowest_rank_count = (rank_count / group_count) + (extra_rank_count > 0 ? 1 : 0);
            for (std::size_t group_index = 0; group_index < group_count; ++group_index) {
                if (localities[group_index] <= max_locality &&
                    ranks_per_group[group_index] < lowest_rank_count) {
                    selected_group_index = group_index;
                    lowest_rank_count = ranks_per_group[group_index];
                }
            }
            if (selected_group_index != group_count &&
                ++ranks_per_group[selected_group_index] > rank_count / group_count) {
                --extra_rank_count;
            }
        }
    }
}

PreferredNumaNodes LaunchPlan::get_preferred_numa_nodes(const Gpu* gpu) const {
    return gpu != nullptr ? preferred_numa_nodes_by_gpu_.at(gpu->id) : PreferredNumaNodes{};
}

const Gpu* LaunchPlan::get_rank_gpu(std::size_t rank) const {
    return device_group_index_by_rank_.empty()
               ? nullptr
               : visible_devices_.devices[device_group_index_by_rank_[rank] * gpus_per_rank_].gpu;
}

CpuSet LaunchPlan::get_rank_cpus(int rank) const {
    if (!job_.affinity_override_cpus.empty()) {
        return job_.affinity_override_cpus;
    }
    const auto& allowed_cpus = job_.allowed_cpus_by_rank.at(rank);
    std::vector<PreferredNumaNodes> sharing_rank_numa_nodes;
    std::size_t sharing_rank_index = 0;
    for (std::size_t other_rank = 0; other_rank < job_.allowed_cpus_by_rank.size(); ++other_rank) {
        if (job_.allowed_cpus_by_rank[other_rank] == allowed_cpus) {
            sharing_rank_index = std::cmp_equal(other_rank, rank) ? sharing_rank_numa_nodes.size()
                                                                  : sharing_rank_index;
            sharing_rank_numa_nodes.push_back(get_preferred_numa_nodes(get_rank_gpu(other_rank)));
        }
    }
    if ((sharing_rank_numa_nodes.size() == 1 && allowed_cpus != job_.job_cpus) ||
        (!job_.is_rank_count_known && device_group_index_by_rank_.empty())) {
        return allowed_cpus;
    }
    // The ranks with equal `allowed_cpus` divide those CPUs according to their GPUs' NUMA nodes. If
    // this rank sees only its own GPUs, the loop above used this rank's NUMA nodes for all of them,
    // which may leave cores idle but never gives a core to two ranks. With one rank per GPU, the
    // other ranks' GPUs are known, so use the actual NUMA nodes, ordered by GPU index.
    if (has_one_rank_per_gpu(sharing_rank_numa_nodes.size()) && get_rank_gpu(rank) != nullptr) {
        std::ranges::transform(machine_->gpus, sharing_rank_numa_nodes.begin(),
                               [&](const Gpu& gpu) { return get_preferred_numa_nodes(&gpu); });
        sharing_rank_index = get_rank_gpu(rank) - machine_->gpus.data();
    }
    auto& sharing_rank_cpus = cpu_assignment_cache_[allowed_cpus.ids];
    if (sharing_rank_cpus.empty()) {
        sharing_rank_cpus = assign_cpus_to_ranks(*machine_, sharing_rank_numa_nodes, allowed_cpus,
                                                 std::max(job_.threads_per_rank, 1));
    }
    return sharing_rank_cpus.at(sharing_rank_index);
}

RankBinding LaunchPlan::get_binding(int rank) const {
    const auto* gpu = get_rank_gpu(rank);
    auto binding =
        make_rank_binding(*machine_, gpu, get_preferred_numa_nodes(gpu), get_rank_cpus(rank));
    binding.rank = rank;
    std::erase_if(binding.variables,
                  [&](const auto& variable) { return environment_.contains(variable.first); });
    if (!device_group_index_by_rank_.empty()) {
        auto devices = visible_devices_.devices;
        std::ranges::rotate(devices,
                            devices.begin() + (device_group_index_by_rank_[rank] * gpus_per_rank_));
        devices.resize(keeps_all_gpus_visible_ ? devices.size() : gpus_per_rank_);
        const auto variables = make_visibility_variables(visible_devices_, devices, environment_);
        binding.variables.insert(binding.variables.begin(), variables.begin(), variables.end());
    }
    return binding;
}

std::vector<std::string> LaunchPlan::get_warnings(const RankBinding& binding) const {
    auto warnings = binding.rank == 0 ? visible_devices_.notes : std::vector<std::string>{};
    if (!job_.is_rank_count_known && binding.rank == 0) {
        warnings.push_back(job_.launcher_name +
                           " does not export the number of local ranks, so ranks may share cores");
    }
    if (get_locality(*machine_, get_preferred_numa_nodes(binding.gpu), binding.cpus) ==
            Locality::remote &&
        binding.gpu != nullptr) {
        warnings.push_back(fmt::format("rank {} runs on a different socket than {}: {}",
                                       binding.rank, binding.gpu->id,
                                       job_.allowed_cpus_by_rank.at(binding.rank) == job_.job_cpus
                                           ? "the job is allocated too few cores near that GPU"
                                           : "the launcher's CPU binding is kept"));
    }
    return warnings;
}

}  // namespace linkmeter
