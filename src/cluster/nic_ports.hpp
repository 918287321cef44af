#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/machine.hpp"

// Queries about this node's NIC ports. `root` is "/", or a directory in tests.

namespace linkmeter {

/// Transmitted bytes for each network interface and RDMA port.
using TxByteCounters = std::map<std::string, std::uint64_t>;
TxByteCounters read_tx_counters(const std::filesystem::path& root);

/// Returns the ports whose counter increased by more than 1/32 of `bytes`.
std::vector<std::string> find_used_ports(std::uint64_t bytes, const TxByteCounters& counters_before,
                                         const TxByteCounters& counters_after);

/// Returns the name of the GPUDirect RDMA driver, or `no_gpudirect_driver` if none is loaded.
/// Returns "" if the node has no GPU or no RDMA port.
std::string detect_gpudirect_driver(const Machine& machine, const std::filesystem::path& root);

/// Resolves the values of `--rail`. "all" means every active RDMA port of select_job_nics.
std::vector<std::string> resolve_rails(const Machine& machine,
                                       const std::vector<std::string>& requested_rails);

/// Returns alternating names and values of the variables that restrict MPI to `port`.
std::vector<std::string> make_rail_variables(const std::string& port);

/// Returns the allocated CPUs of the NUMA node of `port`, or an empty set if that NUMA node is
/// unknown. An empty `port` means the first NIC of select_job_nics.
CpuSet find_cpus_near_port(const Machine& machine, const std::string& port);
/// Returns the idle GPUs of one vendor, starting with those nearest to `port`. An empty `port`
/// means the first NIC of select_job_nics.
std::vector<const Gpu*> find_gpus_near_port(const Machine& machine, const std::string& port);

}  // namespace linkmeter
