#pragma once

#include <string>
#include <vector>

#include "measure/transfer.hpp"
#include "probes/case.hpp"

namespace linkmeter {

inline constexpr std::array both_engines{Engine::copy_engine, Engine::kernel};

/// The fields of a transfer's result that the transfer itself does not determine.
struct CaseLabel {
    /// A probe in `probe_table` may leave this empty; the registry then sets it.
    OpenEnum<ProbeId> probe;
    OpenEnum<TrafficPattern> traffic_pattern = TrafficPattern::single;
    std::string variant;
};

/// A case that runs `transfers` concurrently, with one result each. See TransferOptions for
/// `submitting_numa_node_id`.
Case make_transfer_case(const CaseLabel& label, const std::vector<Transfer>& transfers,
                        const std::string& submitting_numa_node_id = "");

/// A case that measures the time per copy in a queue of 8-byte copies.
Case make_copy_latency_case(const CaseLabel& label, Transfer transfer,
                            const std::string& submitting_numa_node_id = "");

/// A case that measures the latency of a load from the memory of `memory_component_id`, a NUMA node
/// or GPU, by a kernel on `gpu_id`.
Case make_memory_latency_case(const Machine& machine, ProbeId probe, const std::string& gpu_id,
                              const std::string& memory_component_id);

/// Adds 2D copies of `transfer` with several row widths, as in a halo exchange.
void add_strided_cases(Cases& cases, const CaseLabel& label, Transfer transfer);

Transfer reverse_transfer(Transfer transfer);

/// The main sizes of a path: the transfer sizes at which its bandwidth is reported, as opposed to
/// the sizes of a sweep. They are `request.sizes` if that is not empty. Otherwise there is one main
/// size, which makes the copy's start-up time negligible: the smallest power of two, from 64 to 512
/// MiB, that takes 250 µs at the route's theoretical peak.
std::vector<std::size_t> select_main_sizes(const Machine& machine, const Request& request,
                                           const std::string& source_id,
                                           const std::string& destination_id);
/// `main_sizes` plus, unless sizes were requested, the profile's size sweep from 8 bytes.
std::vector<std::size_t> select_sweep_sizes(const Request& request,
                                            const std::vector<std::size_t>& main_sizes);

}  // namespace linkmeter
