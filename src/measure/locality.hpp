#pragma once

#include <string_view>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

/// The NUMA nodes with host memory on which this process may allocate.
std::vector<const NumaNode*> list_usable_memory_nodes(const Machine& machine);

/// The GPU's own NUMA node if it is usable, else a usable NUMA node in the same package, else any
/// usable NUMA node. Throws if no NUMA node is usable.
const NumaNode& find_nearest_memory_node(const Machine& machine, const Gpu& gpu);

/// The cores of `numa_node` that are allocated to the job. If there are none, the allocated cores
/// of its package; if there are none of those either, all allocated cores.
CpuSet find_nearest_cores(const Machine& machine, const NumaNode& numa_node);

}  // namespace linkmeter
