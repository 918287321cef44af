#include "probes/host_memory/memory_access.hpp"

#include <fmt/format.h>

#include "measure/measurement_context.hpp"

namespace linkmeter {

Result make_access_result(const MemoryAccess& access, Metric metric, Unit unit) {
    return {.probe = ProbeId::host_memory,
            .source = access.memory_numa_node.id,
            .destination = access.executor_numa_node_id,
            .method = Method::cpu,
            .memory = MemoryKind::pageable,
            .metric = metric,
            .bytes = access.bytes,
            .executor = access.executor_numa_node_id,
            .cpus = to_string(access.cores),
            .thread_count = access.cores.size(),
            .unit = unit,
            .timer = host_timer};
}

std::byte* reserve_working_set(MeasurementContext& context, const MemoryAccess& access,
                               Result& result) {
    auto& scratch_buffer = *access.scratch_buffer;
    result.bytes = scratch_buffer.reserve_memory(context.get_placement(), access.memory_numa_node,
                                                 access.min_bytes, access.bytes);
    return scratch_buffer.get_data();
}

std::string describe_access_placement(MeasurementContext& context, const std::byte* data,
                                      std::size_t bytes, const NumaNode& numa_node,
                                      const ThreadTeam& thread_team) {
    auto page_placement = context.get_placement().verify_page_placement(data, bytes, numa_node);
    if (thread_team.are_threads_bound()) {
        return page_placement;
    }
    return page_placement == placement_confirmed
               ? placement_threads_not_bound
               : fmt::format("{}; {}", placement_threads_not_bound, page_placement);
}

}  // namespace linkmeter
