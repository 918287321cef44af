#include "analysis/advice/cpu_assignment.hpp"

#include <algorithm>
#include <set>

#include "analysis/query/placement_effect.hpp"

namespace linkmeter {
namespace {

/// Each element holds the hardware threads of one core.
using Cores = std::vector<CpuSet>;

bool has_common_cpu(const CpuSet& a, const CpuSet& b) {
    return std::ranges::any_of(a.ids, [&](int cpu) { return b.contains(cpu); });
}

CpuSet collect_threads(const Cores& cores) {
    std::set<int> ids;
    for (const auto& core : cores) {
        ids.insert(core.ids.begin(), core.ids.end());
    }
    return {{ids.begin(), ids.end()}};
}

/// Returns the cores in hardware order, so that adjacent elements share caches.
Cores group_cpus_by_core(const Machine& machine, const CpuSet& cpus) {
    Cores cores;
    std::set<int> remaining_cpus(cpus.ids.begin(), cpus.ids.end());
    const auto add_core = [&](CpuSet core) {
        std::erase_if(core.ids, [&](int cpu) { return remaining_cpus.erase(cpu) == 0; });
        if (!core.empty()) {
            cores.push_back(std::move(core));
        }
    };
    for (const auto& package : machine.packages) {
        std::ranges::for_each(package.cpus_by_core, add_core);
    }
    // Add the CPUs that no package lists as single-thread cores. Iterate by NUMA node, because CPU
    // numbers often alternate between NUMA nodes.
    for (const auto& numa_node : machine.numa_nodes) {
        std::ranges::for_each(numa_node.cpus.ids, [&](int cpu) { add_core({{cpu}}); });
    }
    std::ranges::for_each(cpus.ids, [&](int cpu) { add_core({{cpu}}); });
    return cores;
}

bool is_preferred_numa_node(const PreferredNumaNodes& preferred_numa_nodes,
                            const NumaNode& numa_node) {
    return std::ranges::count(preferred_numa_nodes, numa_node.id) > 0;
}

bool is_in_preferred_package(const Machine& machine, const PreferredNumaNodes& preferred_numa_nodes,
                             const NumaNode& numa_node) {
    return std::ranges::any_of(machine.numa_nodes, [&](const NumaNode& other_numa_node) {
        return is_preferred_numa_node(preferred_numa_nodes, other_numa_node) &&
               other_numa_node.package_id == numa_node.package_id;
    });
}

/// Returns the members of `cpus` that are no farther than `max_locality` from
/// `preferred_numa_nodes`.
CpuSet filter_cpus_by_locality(Locality max_locality, const Machine& machine,
                               const PreferredNumaNodes& preferred_numa_nodes, const CpuSet& cpus) {
    if (max_locality == Locality::remote || preferred_numa_nodes.empty()) {
        return cpus;
    }
    Cores numa_node_cpu_sets;
    for (const auto& numa_node : machine.numa_nodes) {
        // Cores of a memoryless NUMA node count as local to every NUMA node of their package.
        const bool includes_whole_package =
            max_locality == Locality::same_package || numa_node.kind == NumaKind::empty;
        if (is_preferred_numa_node(preferred_numa_nodes, numa_node) ||
            (includes_whole_package &&
             is_in_preferred_package(machine, preferred_numa_nodes, numa_node))) {
            numa_node_cpu_sets.push_back(numa_node.cpus);
        }
    }
    auto local_cpus = collect_threads(numa_node_cpu_sets);
    std::erase_if(local_cpus.ids, [&](int cpu) { return !cpus.contains(cpu); });
    return local_cpus;
}

/// Ranks that have the same preferred NUMA nodes.
struct RankGroup {
    std::vector<std::size_t> ranks;
    CpuSet requested_cpus;
    Cores cores;

    [[nodiscard]] double get_cores_per_rank() const {
        return static_cast<double>(cores.size()) / static_cast<double>(ranks.size());
    }
};

/// Returns 0 if `cpus` has fewer than `min_threads_per_rank` hardware threads per rank. Otherwise
/// returns 2 if it has a whole core per rank, and 1 if ranks must share cores.
int score_cpu_sufficiency(const Machine& machine, const CpuSet& cpus, std::size_t rank_count,
                          int min_threads_per_rank) {
    if (cpus.ids.size() < rank_count * min_threads_per_rank) {
        return 0;
    }
    return group_cpus_by_core(machine, cpus).size() >= rank_count ? 2 : 1;
}

/// Returns the CPUs that a group of `rank_count` ranks requests: those of its preferred NUMA nodes,
/// or else of their package, or else all of `cpu_pool`. A subset suffices if score_cpu_sufficiency
/// rates it as high for `rank_count` ranks as it rates `cpu_pool` for `total_rank_count` ranks. If
/// `cpu_pool` scores 0, a subset suffices if it has half of the group's proportional share.
CpuSet find_nearest_sufficient_cpus(const Machine& machine,
                                    const PreferredNumaNodes& preferred_numa_nodes,
                                    const CpuSet& cpu_pool, std::size_t rank_count,
                                    std::size_t total_rank_count, int min_threads_per_rank) {
    const int pool_score =
        score_cpu_sufficiency(machine, cpu_pool, total_rank_count, min_threads_per_rank);
    for (const auto locality : {Locality::same_numa_node, Locality::same_package}) {
        auto cpus = filter_cpus_by_locality(locality, machine, preferred_numa_nodes, cpu_pool);
        const bool has_half_of_fair_share =
            2 * cpus.ids.size() * total_rank_count >= cpu_pool.ids.size() * rank_count;
        if (pool_score > 0 ? score_cpu_sufficiency(machine, cpus, rank_count,
                                                   min_threads_per_rank) >= pool_score
                           : has_half_of_fair_share) {
            return cpus;
        }
    }
    return cpu_pool;
}

/// Gives each core to one of the rank groups that request it: the one that has the fewest cores per
/// rank so far. Cores that fewer groups request are distributed first.
void distribute_cores(std::map<PreferredNumaNodes, RankGroup>& rank_groups, const Cores& cores) {
    for (std::size_t requesting_group_count = 1; requesting_group_count <= rank_groups.size();
         ++requesting_group_count) {
        for (const auto& core : cores) {
            std::vector<RankGroup*> requesting_groups;
            for (auto& [preferred_numa_nodes, rank_group] : rank_groups) {
                if (has_common_cpu(core, rank_group.requested_cpus)) {
                    requesting_groups.push_back(&rank_group);
                }
            }
            if (requesting_groups.size() == requesting_group_count) {
                std::ranges::min(requesting_groups, {}, &RankGroup::get_cores_per_rank)
                    ->cores.push_back(core);
            }
        }
    }
}

Cores split_into_threads(const Cores& cores) {
    Cores threads;
    for (const auto& core : cores) {
        std::ranges::transform(core.ids, std::back_inserter(threads),
                               [](int cpu) { return CpuSet{{cpu}}; });
    }
    return threads;
}

}  // namespace

std::map<std::string, PreferredNumaNodes> find_preferred_numa_nodes(const Run& run) {
    std::map<std::string, PreferredNumaNodes> preferred_numa_nodes_by_gpu;
    for (const auto& gpu : run.machine.gpus) {
        preferred_numa_nodes_by_gpu[gpu.id] = gpu.numa_node_ids;
    }
    for (const auto& effect : compute_placement_effects(run)) {
        auto& preferred_numa_nodes = preferred_numa_nodes_by_gpu[effect.gpu_id];
        // Use the fastest NUMA node if it is faster than all that the firmware reports as local, or
        // if the firmware reports several and one of them measured slowest.
        if (effect.contradicts_firmware ||
            (effect.is_significant && preferred_numa_nodes.size() > 1 &&
             std::ranges::count(preferred_numa_nodes, effect.slowest_numa_node_id) > 0)) {
            preferred_numa_nodes = {effect.fastest_numa_node_id};
        }
    }
    return preferred_numa_nodes_by_gpu;
}

CpuSet get_allocated_cpus(const Machine& machine) {
    Cores allocated_cores;
    for (const auto& numa_node : machine.numa_nodes) {
        std::ranges::copy_if(
            group_cpus_by_core(machine, numa_node.cpus), std::back_inserter(allocated_cores),
            [&](const CpuSet& core) { return has_common_cpu(core, numa_node.allowed_cores); });
    }
    // A run file without core lists does not record the allocation, so assume all CPUs.
    if (allocated_cores.empty()) {
        std::ranges::transform(machine.numa_nodes, std::back_inserter(allocated_cores),
                               &NumaNode::cpus);
    }
    return collect_threads(allocated_cores);
}

Locality get_locality(const Machine& machine, const PreferredNumaNodes& preferred_numa_nodes,
                      const CpuSet& cpus) {
    for (const auto locality : {Locality::same_numa_node, Locality::same_package}) {
        if (!filter_cpus_by_locality(locality, machine, preferred_numa_nodes, cpus).empty()) {
            return locality;
        }
    }
    return Locality::remote;
}

std::vector<CpuSet> assign_cpus_to_ranks(
    const Machine& machine, const std::vector<PreferredNumaNodes>& preferred_numa_nodes_by_rank,
    const CpuSet& cpu_pool, int min_threads_per_rank) {
    std::map<PreferredNumaNodes, RankGroup> rank_groups;
    for (std::size_t rank = 0; rank < preferred_numa_nodes_by_rank.size(); ++rank) {
        rank_groups[preferred_numa_nodes_by_rank[rank]].ranks.push_back(rank);
    }
    for (auto& [preferred_numa_nodes, rank_group] : rank_groups) {
        rank_group.requested_cpus = find_nearest_sufficient_cpus(
            machine, preferred_numa_nodes, cpu_pool, rank_group.ranks.size(),
            preferred_numa_nodes_by_rank.size(), min_threads_per_rank);
    }
    distribute_cores(rank_groups, group_cpus_by_core(machine, cpu_pool));

    std::vector<CpuSet> cpus_by_rank(preferred_numa_nodes_by_rank.size());
    for (auto& [preferred_numa_nodes, rank_group] : rank_groups) {
        auto& [ranks, requested_cpus, cores] = rank_group;
        cores =
            group_cpus_by_core(machine, cores.empty() ? requested_cpus : collect_threads(cores));
        if (cores.size() < ranks.size()) {
            cores = split_into_threads(cores);
        }
        for (std::size_t i = 0; i < ranks.size(); ++i) {
            cpus_by_rank[ranks[i]] = collect_threads(get_slice(cores, i, ranks.size()));
        }
    }
    return cpus_by_rank;
}

const NumaNode* select_memory_numa_node(const Machine& machine,
                                        const PreferredNumaNodes& preferred_numa_nodes,
                                        const CpuSet& cpus) {
    std::vector<const NumaNode*> cpu_local_numa_nodes;
    std::vector<const NumaNode*> gpu_local_numa_nodes;
    for (const auto& numa_node : machine.numa_nodes) {
        if (!numa_node.is_allowed || !is_host_memory(numa_node)) {
            continue;
        }
        if (has_common_cpu(numa_node.cpus, cpus)) {
            cpu_local_numa_nodes.push_back(&numa_node);
        }
        if (is_preferred_numa_node(preferred_numa_nodes, numa_node) &&
            get_locality(machine, {numa_node.id}, cpus) != Locality::remote) {
            gpu_local_numa_nodes.push_back(&numa_node);
        }
    }
    if (gpu_local_numa_nodes.size() == 1) {
        return gpu_local_numa_nodes.front();
    }
    return cpu_local_numa_nodes.size() == 1 ? cpu_local_numa_nodes.front() : nullptr;
}

}  // namespace linkmeter
