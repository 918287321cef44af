#include "probes/transfer/transfer_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "measure/gpu_latency.hpp"
#include "measure/transfer_runner.hpp"
#include "model/component_id.hpp"
#include "topology/routes.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t min_copy_bytes = 8;

/// Only rates near a link's theoretical peak need the default tolerance of 0.5%. Small, blocking
/// and concurrent copies get a larger tolerance and less time.
SamplingRule select_sampling_rule(const CaseLabel& label, const std::vector<Transfer>& transfers) {
    const auto& transfer = transfers.front();
    if (transfer.bytes < 32 * MiB || transfer.can_block_host()) {
        return {.min_samples = 5, .max_samples = 15, .max_seconds = 0.03, .tolerance = 0.02};
    }
    if (transfers.size() > 1) {
        return {.min_samples = 5, .max_seconds = 0.04, .tolerance = 0.015};
    }
    if (transfer.memory_kind == MemoryKind::device || transfer.bytes >= 256 * MiB) {
        return {.min_samples = 5};
    }
    if (transfer.memory_kind != MemoryKind::pinned || label.probe == ProbeId::unified_memory) {
        return {.min_samples = 5, .max_seconds = 0.025, .uses_fastest_window = true};
    }
    // Other host traffic slows host links in bursts of tens of milliseconds, so sample for longer.
    return {.max_samples = 100, .max_seconds = 0.1, .uses_fastest_window = true};
}

}  // namespace

Case make_transfer_case(const CaseLabel& label, const std::vector<Transfer>& transfers,
                        const std::string& submitting_numa_node_id) {
    Case planned_case;
    std::set<std::string> component_ids;
    std::map<std::string, int> stream_counts;
    for (const auto& transfer : transfers) {
        planned_case.results.push_back({.probe = label.probe,
                                        .source = transfer.source,
                                        .destination = transfer.destination,
                                        .method = to_method(transfer.engine),
                                        .memory = transfer.memory_kind,
                                        .traffic_pattern = label.traffic_pattern,
                                        .metric = Metric::copy,
                                        .bytes = transfer.bytes,
                                        .executor = transfer.executor,
                                        .variant = label.variant,
                                        .concurrency_group = transfers.size() > 1 ? 1 : 0,
                                        .unit = Unit::gigabytes_per_second});
        component_ids.insert({transfer.source, transfer.destination, transfer.executor});
        planned_case.queue_count =
            std::max(planned_case.queue_count, ++stream_counts[transfer.executor]);
    }
    std::ranges::copy_if(component_ids, std::back_inserter(planned_case.gpu_ids),
                         [](const std::string& component_id) { return is_gpu_id(component_id); });
    const TransferOptions options{.sampling = select_sampling_rule(label, transfers),
                                  .submitting_numa_node_id = submitting_numa_node_id};
    planned_case.measure_results = [transfers, options](MeasurementContext& context,
                                                        std::vector<Result>& results) {
        run_transfers(context, transfers, results, options);
    };
    return planned_case;
}

Case make_copy_latency_case(const CaseLabel& label, Transfer transfer,
                            const std::string& submitting_numa_node_id) {
    transfer.bytes = min_copy_bytes;
    auto planned_case = make_transfer_case(label, {transfer}, submitting_numa_node_id);
    planned_case.results.front().metric = Metric::copy_latency;
    planned_case.results.front().unit = Unit::nanoseconds;
    planned_case.measure_results = [measure_rate = planned_case.measure_results](
                                       MeasurementContext& context, std::vector<Result>& results) {
        measure_rate(context, results);
        if (auto& value = results.front().value) {
            value = std::round(min_copy_bytes / *value);
        }
    };
    return planned_case;
}

Case make_memory_latency_case(const Machine& machine, ProbeId probe, const std::string& gpu_id,
                              const std::string& memory_component_id) {
    const bool is_on_gpu = machine.find_gpu(memory_component_id) != nullptr;
    return {.results = {{.probe = probe,
                         .source = memory_component_id,
                         .destination = gpu_id,
                         .method = Method::kernel,
                         .memory = is_on_gpu ? MemoryKind::device : MemoryKind::pinned,
                         .metric = Metric::memory_latency,
                         .executor = gpu_id,
                         .unit = Unit::nanoseconds}},
            .gpu_ids = is_on_gpu && memory_component_id != gpu_id
                           ? std::vector{gpu_id, memory_component_id}
                           : std::vector{gpu_id},
            .measure_results = [gpu_id, memory_component_id](MeasurementContext& context,
                                                             std::vector<Result>& results) {
                measure_memory_latency(context, gpu_id, memory_component_id, results.front());
            }};
}

void add_strided_cases(Cases& cases, const CaseLabel& label, Transfer transfer) {
    // Column slabs of increasing width from a grid that is 1,024 doubles wide.
    constexpr std::size_t pitch = 8 * KiB;
    constexpr std::size_t row_count = 8192;
    for (const auto width : make_size_sweep(8, pitch / 2, 8)) {
        transfer.stride = {.width = width, .pitch = pitch};
        transfer.bytes = row_count * width;
        const auto shape = fmt::format("{} of every {}", format_size(width), format_size(pitch));
        cases.push_back(
            make_transfer_case({label.probe, TrafficPattern::strided, shape}, {transfer}));
    }
}

Transfer reverse_transfer(Transfer transfer) {
    std::swap(transfer.source, transfer.destination);
    return transfer;
}

std::vector<std::size_t> select_main_sizes(const Machine& machine, const Request& request,
                                           const std::string& source_id,
                                           const std::string& destination_id) {
    if (!request.sizes.empty()) {
        return request.sizes;
    }
    const auto route = find_route(machine, source_id, destination_id);
    const double bytes_per_quarter_millisecond =
        route ? route->peak_bandwidth.value_or(0) * 250e3 : 0;
    return {std::clamp(std::bit_ceil(static_cast<std::size_t>(bytes_per_quarter_millisecond)),
                       64 * MiB, 512 * MiB)};
}

std::vector<std::size_t> select_sweep_sizes(const Request& request,
                                            const std::vector<std::size_t>& main_sizes) {
    std::set sizes(main_sizes.begin(), main_sizes.end());
    if (request.sizes.empty() && request.profile != Profile::quick) {
        const bool is_full_profile = request.profile == Profile::full;
        const auto size_sweep = make_size_sweep(min_copy_bytes, is_full_profile ? GiB : 256 * MiB,
                                                is_full_profile ? 2 : 8);
        // The standard profile omits the sweep size that is twice the main size, because the two
        // would give nearly the same rate. The largest sweep size is always kept.
        std::ranges::copy_if(size_sweep, std::inserter(sizes, sizes.end()), [&](std::size_t bytes) {
            return is_full_profile || bytes != 2 * main_sizes.front() || bytes == size_sweep.back();
        });
    }
    return {sizes.begin(), sizes.end()};
}

}  // namespace linkmeter
