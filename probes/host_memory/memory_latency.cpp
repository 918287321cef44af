#include <fmt/format.h>

#include <algorithm>

#include "measure/measurement_context.hpp"
#include "measure/pointer_chain.hpp"
#include "measure/sampling.hpp"
#include "probes/host_memory/cache_hierarchy.hpp"
#include "probes/host_memory/memory_access.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr SamplingRule host_latency_sampling_rule{.max_seconds = 0.02, .tolerance = 0.01};

/// Measures nanoseconds per load along the chain. `prepare_caches` runs on the same thread directly
/// before each chase, because a sleeping core may lose its caches and other processes flush a
/// shared cache within milliseconds.
Estimate measure_chain_latency(MeasurementContext& context, ThreadTeam& thread_team,
                               const std::byte* data, const PointerChain& chain,
                               std::size_t step_count,
                               const std::function<void()>& prepare_caches) {
    // A complete cycle ends at word 0, which is indistinguishable from taking no steps.
    step_count -= step_count % chain.get_length() == 0 ? 1 : 0;
    auto& cpu = context.get_cpu();
    return collect_samples(context, host_latency_sampling_rule, [&] {
        double preparation_seconds = 0;
        std::uint64_t final_word_index = 0;
        const double seconds = thread_team.run_on_all_threads([&](int) {
            const double start_time = cpu.get_time_seconds();
            prepare_caches();
            preparation_seconds = cpu.get_time_seconds() - start_time;
            final_word_index = cpu.chase_pointers(data, 0, step_count);
        });
        verify_chase_end(chain, step_count, final_word_index, "CPU", "host memory");
        return (seconds - preparation_seconds) * 1e9 / static_cast<double>(step_count);
    });
}

/// Uses a chain through every cache line of the working set. Writing the chain warms the caches ten
/// times faster than traversing it.
Estimate measure_cache_latency(MeasurementContext& context, ThreadTeam& thread_team,
                               std::byte* data, std::size_t bytes) {
    const PointerChain chain(bytes, cache_line_bytes);
    context.send_heartbeat();
    // A shorter chain fits in a faster cache and so gets more steps; one chase takes about 1 ms.
    const auto step_count =
        std::clamp<std::size_t>((1U << 29U) / chain.get_length(), 1U << 14U, 1U << 20U);
    return measure_chain_latency(context, thread_team, data, chain, step_count, [&] {
        context.get_cpu().write_pointer_chain(data, chain.get_word_indices());
    });
}

/// A chain through every line of a large working set would take seconds to build. This chain is
/// sparse, and is evicted from the caches before each traversal.
Estimate measure_dram_latency(MeasurementContext& context, ThreadTeam& thread_team, std::byte* data,
                              std::size_t bytes) {
    constexpr std::size_t chain_length = 8192;
    // The stride is an odd number of cache lines, so that the loads cover all memory channels.
    const PointerChain chain(bytes,
                             ((bytes / chain_length / cache_line_bytes) | 1U) * cache_line_bytes);
    thread_team.run_on_all_threads(
        [&](int) { context.get_cpu().write_pointer_chain(data, chain.get_word_indices()); });
    return measure_chain_latency(context, thread_team, data, chain, chain.get_length(), [&] {
        context.get_cpu().evict_cache_lines(data, chain.get_word_indices());
    });
}

}  // namespace

Case make_host_latency_case(const Machine& machine, const MemoryAccess& access) {
    auto planned_result = make_access_result(access, Metric::memory_latency, Unit::nanoseconds);
    planned_result.variant =
        CacheHierarchy(machine, access.cores).classify_working_set(access.min_bytes);
    if (access.bytes < 2 * cache_line_bytes) {
        return make_skipped_case(
            planned_result,
            {ReasonCode::other, fmt::format("working set of {} is smaller than 2 cache lines",
                                            format_size(access.bytes))});
    }
    return {.results = {planned_result},
            .measure_results = [access](MeasurementContext& context, auto& results) {
                auto& result = results.front();
                auto* data = reserve_working_set(context, access, result);
                const auto thread_team = context.get_cpu().make_team(access.cores);
                const auto measure_latency = result.variant == variants::main_memory
                                                 ? measure_dram_latency
                                                 : measure_cache_latency;
                record_estimate(result, measure_latency(context, *thread_team, data, result.bytes));
                result.is_verified = true;
                result.page_placement = describe_access_placement(
                    context, data, result.bytes, access.memory_numa_node, *thread_team);
            }};
}

}  // namespace linkmeter
