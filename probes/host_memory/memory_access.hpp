#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "probes/case.hpp"
#include "probes/host_memory/scratch_buffer.hpp"

// Declarations shared by the cases of the host_memory probe.

namespace linkmeter {

class ThreadTeam;

inline constexpr std::size_t cache_line_bytes = 64;

/// A set of cores that accesses one NUMA node's memory.
struct MemoryAccess {
    NumaNode memory_numa_node;
    std::string executor_numa_node_id;  ///< the NUMA node that contains `cores`
    CpuSet cores;
    /// The cores nearest to `memory_numa_node`, which initialize and verify the data.
    CpuSet helper_cores;
    std::size_t bytes = 0;
    /// The working set size to use if `bytes` exceeds half of the available memory.
    std::size_t min_bytes = 0;
    std::shared_ptr<ScratchBuffer> scratch_buffer;
};

/// `metric` is `read`, `write` or `copy`.
Case make_host_bandwidth_case(const Machine& machine, const MemoryAccess& access, Metric metric);
Case make_host_latency_case(const Machine& machine, const MemoryAccess& access);
Cases plan_core_latency_cases(const Machine& machine, Profile profile);

/// A planned result from `access.memory_numa_node` to the NUMA node of `access.cores`.
Result make_access_result(const MemoryAccess& access, Metric metric, Unit unit);
/// Returns the buffer for `access`, and sets `result.bytes` to the size that was available.
std::byte* reserve_working_set(MeasurementContext& context, const MemoryAccess& access,
                               Result& result);
/// The value for Result::page_placement. It is "confirmed" if the pages are on `numa_node` and the
/// threads are bound, and otherwise describes what differs.
std::string describe_access_placement(MeasurementContext& context, const std::byte* data,
                                      std::size_t bytes, const NumaNode& numa_node,
                                      const ThreadTeam& thread_team);

}  // namespace linkmeter
