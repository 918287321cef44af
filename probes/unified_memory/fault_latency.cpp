#include "measure/measurement_context.hpp"
#include "measure/pointer_chain.hpp"
#include "measure/sampling.hpp"
#include "probes/unified_memory/unified_cases.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr SamplingRule fault_sampling_rule{
    .min_samples = 5, .max_samples = 15, .max_seconds = 0.03, .tolerance = 0.03};

// One fault migrates up to a huge page, so each load accesses a different huge page.
constexpr std::size_t fault_stride_bytes = 2 * MiB;
constexpr int page_fault_count = 32;
constexpr std::size_t ping_pong_page_bytes = 4 * KiB;

Result make_paging_latency_result(const std::string& source_id, const std::string& destination_id,
                                  Metric metric, std::size_t bytes) {
    return {.source = source_id,
            .destination = destination_id,
            .method = Method::demand,
            .memory = MemoryKind::managed,
            .metric = metric,
            .bytes = bytes,
            .unit = Unit::nanoseconds,
            .timer = host_timer};
}

/// Each sample traverses a pointer chain that starts in host memory three times: on the GPU
/// (`results[0]`), on the GPU again, and on the CPU, which faults the pages back (`results[1]`).
/// The pages count as moved if the first GPU traversal takes over three times as long as the
/// second.
void measure_fault_latency(MeasurementContext& context, const UnifiedEndpoints& endpoints,
                           std::vector<Result>& results) {
    require_unified_memory(context, endpoints.list_gpu_ids(), Backing::managed,
                           page_fault_count * fault_stride_bytes, endpoints.is_xnack_enabled);
    context.bind_thread_near(endpoints.gpu_id);
    auto& gpu = context.get_gpu(endpoints.gpu_id);
    const UnifiedBuffer buffer(context, gpu, Backing::managed,
                               page_fault_count * fault_stride_bytes);
    const PointerChain chain(buffer.get_block().width, fault_stride_bytes);
    auto* data = buffer.get_block().data;
    context.get_cpu().write_pointer_chain(data, chain.get_word_indices());

    // Stop one step before a full cycle, so that a chase that did nothing fails verification.
    const auto measure_ns_per_load = [&](bool is_on_gpu) {
        const double start_time = context.get_time_seconds();
        std::optional<std::uint64_t> final_word_index;
        if (is_on_gpu) {
            gpu.get_stream().chase_pointers({.chain = data,
                                             .start_index = chain.get_word_index_after(0),
                                             .step_count = page_fault_count - 1});
            gpu.get_stream().synchronize();
        } else {
            final_word_index = context.get_cpu().chase_pointers(data, chain.get_word_index_after(0),
                                                                page_fault_count - 1);
        }
        const double seconds = context.get_time_seconds() - start_time;
        if (is_on_gpu) {
            verify_chase_end(chain, page_fault_count - 1, gpu.get_stream().take_kernel_result(),
                             endpoints.gpu_id, "managed memory");
        } else {
            verify_chase_end(chain, page_fault_count - 1, final_word_index,
                             endpoints.host_or_peer_id, "managed memory");
        }
        return seconds * 1e9 / (page_fault_count - 1);
    };
    const auto estimates = collect_sample_series(context, fault_sampling_rule, [&] {
        return std::vector{measure_ns_per_load(true), measure_ns_per_load(true),
                           measure_ns_per_load(false)};
    });
    record_estimate(results[0], estimates[0]);
    record_estimate(results[1], estimates[2]);
    for (auto& result : results) {
        result.is_verified = true;
        result.page_migration =
            estimates[0].median > 3 * estimates[1].median ? pages_moved : pages_stayed;
    }
}

void measure_ping_pong(MeasurementContext& context, const UnifiedEndpoints& endpoints,
                       Result& result) {
    constexpr int round_count = 16;
    require_unified_memory(context, endpoints.list_gpu_ids(), Backing::managed,
                           ping_pong_page_bytes, endpoints.is_xnack_enabled);
    context.bind_thread_near(endpoints.gpu_id);
    UnifiedBuffer page(context, context.get_gpu(endpoints.gpu_id), Backing::managed,
                       ping_pong_page_bytes);
    page.write_pattern_on(endpoints.host_or_peer_id);
    record_estimate(result, collect_samples(context, fault_sampling_rule, [&] {
                        const double start_time = context.get_time_seconds();
                        for (int access_index = 0; access_index < 2 * round_count; ++access_index) {
                            const auto& component_id = access_index % 2 == 0
                                                           ? endpoints.gpu_id
                                                           : endpoints.host_or_peer_id;
                            page.read_block_on(page.get_block(), component_id);
                            page.write_pattern_on(component_id);
                        }
                        const double seconds = context.get_time_seconds() - start_time;
                        page.verify_gpu_reads(endpoints.gpu_id);
                        page.verify_gpu_reads(endpoints.host_or_peer_id);
                        return seconds * 1e9 / round_count;
                    }));
    result.is_verified = true;
}

}  // namespace

Case make_fault_latency_case(const UnifiedEndpoints& endpoints) {
    constexpr auto bytes = page_fault_count * fault_stride_bytes;
    return endpoints.make_case(
        {make_paging_latency_result(endpoints.host_or_peer_id, endpoints.gpu_id,
                                    Metric::fault_latency, bytes),
         make_paging_latency_result(endpoints.gpu_id, endpoints.host_or_peer_id,
                                    Metric::fault_latency, bytes)},
        [endpoints](MeasurementContext& context, auto& results) {
            measure_fault_latency(context, endpoints, results);
        });
}

Case make_ping_pong_case(const UnifiedEndpoints& endpoints) {
    return endpoints.make_case(
        {make_paging_latency_result(endpoints.host_or_peer_id, endpoints.gpu_id,
                                    Metric::ping_pong_latency, ping_pong_page_bytes)},
        [endpoints](MeasurementContext& context, auto& results) {
            measure_ping_pong(context, endpoints, results.front());
        });
}

}  // namespace linkmeter
