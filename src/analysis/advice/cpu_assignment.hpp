#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace linkmeter {

/// Ids of the NUMA nodes that a rank should run on. Empty means no preference.
using PreferredNumaNodes = std::vector<std::string>;

/// Maps each GPU id to the NUMA nodes that the firmware reports as local, or to the NUMA node with
/// the highest measured bandwidth if the measurement contradicts the firmware.
std::map<std::string, PreferredNumaNodes> find_preferred_numa_nodes(const Run& run);

/// Returns all hardware threads of the cores that are allocated to the job.
CpuSet get_allocated_cpus(const Machine& machine);

enum class Locality : std::uint8_t { same_numa_node, same_package, remote };
/// Returns the locality of the member of `cpus` that is nearest to `preferred_numa_nodes`.
Locality get_locality(const Machine& machine, const PreferredNumaNodes& preferred_numa_nodes,
                      const CpuSet& cpus);

/// Divides `cpu_pool` among ranks, in whole cores while there are enough, and returns the CPUs of
/// each rank. Ranks get CPUs outside their preferred NUMA nodes only if they would otherwise lack a
/// whole core or `min_threads_per_rank` hardware threads. Every rank gets at least one CPU.
std::vector<CpuSet> assign_cpus_to_ranks(
    const Machine& machine, const std::vector<PreferredNumaNodes>& preferred_numa_nodes_by_rank,
    const CpuSet& cpu_pool, int min_threads_per_rank = 1);

/// Returns the NUMA node for the memory of a rank that runs on `cpus`: the preferred NUMA node if
/// it shares a package with `cpus`, otherwise the NUMA node that contains `cpus`. Only NUMA nodes
/// that the job may use count. Returns null if the choice is not unique, because the kernel's
/// first-touch policy is then as good.
const NumaNode* select_memory_numa_node(const Machine& machine,
                                        const PreferredNumaNodes& preferred_numa_nodes,
                                        const CpuSet& cpus);

/// Splits `items` into `slice_count` contiguous slices of nearly equal size and returns the slice
/// at `slice_index`. With fewer items than slices, adjacent slices share an item.
template <class Item>
std::vector<Item> get_slice(const std::vector<Item>& items, std::size_t slice_index,
                            std::size_t slice_count) {
    const auto begin_index = slice_index * items.size() / slice_count;
    const auto end_index = std::max((slice_index + 1) * items.size() / slice_count,
                                    std::min(begin_index + 1, items.size()));
    return {items.begin() + begin_index, items.begin() + end_index};
}

}  // namespace linkmeter
