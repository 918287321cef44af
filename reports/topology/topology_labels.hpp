#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/machine.hpp"

// Labels shared by the component tree, the route matrix and the diagrams.

namespace linkmeter {

/// Formats component ids with a common prefix as ranges, such as "nic0-3,6".
std::string format_id_range(const std::vector<std::string>& component_ids);
/// Formats a theoretical peak in GB/s, such as "15.8" or "150". An inferred peak is prefixed with
/// "~", and an unknown peak is "?".
std::string format_link_peak(std::optional<double> peak, bool is_inferred);
std::string format_link_peak(const Link& link);
/// Returns the size and kind of a NUMA node's memory, such as "126 GiB DRAM".
std::string describe_numa_memory(const NumaNode& numa_node);
/// Returns the core count, such as "20 cores", or the thread count if the core count is unknown.
std::string describe_cores(const Package& package);
/// Returns the display name of `kind`, such as "PCIe switch".
std::string describe_switch_kind(SwitchKind kind);
/// Returns the component counts and the memory size, such as "2 CPUs, 40 cores, 2 NUMA nodes,
/// 256 GiB, 4 GPUs, 2 NICs, 1 NVMe drive".
std::string describe_inventory(const Machine& machine);

/// Returns a device's local NUMA nodes, such as "near numa1". Returns "" if they include every NUMA
/// node with CPUs in their package, because the package then already determines the affinity.
std::string describe_numa_affinity(const Machine& machine,
                                   const std::vector<std::string>& local_numa_node_ids);

}  // namespace linkmeter
