#include "reports/node/key_metrics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "reports/document/cells.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

void add_best_per_component(std::vector<KeyMetric>& key_metrics, const char* title,
                            const ResultSelection& results, ComponentId Result::* component_field) {
    for (const auto& component_results : group_results(results, component_field)) {
        key_metrics.push_back({title, component_results.front()->*component_field,
                               std::ranges::max(component_results, {}, &Result::value)});
    }
}

ResultSelection select_large_transfers(const Run& run, ProbeId probe) {
    return filter_results(
        filter_measured(select_probe_results(run, probe)), [](const Result& result) {
            return result.unit == Unit::gigabytes_per_second &&
                   result.traffic_pattern == TrafficPattern::single && result.bytes >= 16 * MiB;
        });
}

Bar make_key_metric_bar(const KeyMetric& key_metric, const PathLimit& limit, bool is_faulty) {
    const double value = *key_metric.result->value;
    const auto percentage = make_percentage_cell(value, limit).text;
    return {.label = key_metric.component_id,
            .value = value,
            .theoretical_peak = limit.theoretical_peak,
            .text = format_value(value) +
                    (percentage.empty()
                         ? ""
                         : fmt::format(" of {} ({})", format_path_peak(limit), percentage)),
            .is_faulty = is_faulty};
}

/// Merges single-bar charts into one chart, with each bar normalized to its own peak.
BarChart merge_bar_charts(const std::vector<BarChart>& charts) {
    BarChart merged_chart{.title = "Best bandwidth and theoretical peak", .unit = "GB/s"};
    for (const auto& chart : charts) {
        if (auto bar = chart.bars.front(); bar.theoretical_peak > 0) {
            bar.label = chart.title;
            bar.value /= *std::exchange(bar.theoretical_peak, 1);
            merged_chart.bars.push_back(bar);
        }
    }
    return merged_chart;
}

}  // namespace

std::vector<KeyMetric> find_key_metrics(const Run& run) {
    std::vector<KeyMetric> key_metrics;
    const auto pinned_results = filter_results(select_large_transfers(run, ProbeId::host_device),
                                               &Result::memory, MemoryKind::pinned);
    add_best_per_component(key_metrics, "Host to GPU (H2D)",
                           filter_results(pinned_results, is_destination_gpu),
                           &Result::destination);
    add_best_per_component(key_metrics, "GPU to host (D2H)",
                           filter_results(pinned_results, std::not_fn(is_destination_gpu)),
                           &Result::source);
    add_best_per_component(key_metrics, "P2P to the fastest peer",
                           filter_results(select_large_transfers(run, ProbeId::peer),
                                          &Result::memory, MemoryKind::device),
                           &Result::source);
    add_best_per_component(
        key_metrics, "GPU memory read",
        filter_results(select_large_transfers(run, ProbeId::gpu), &Result::metric, Metric::read),
        &Result::source);
    add_best_per_component(key_metrics, "Host memory read",
                           filter_results(select_large_transfers(run, ProbeId::host_memory),
                                          [](const Result& result) {
                                              return result.metric == Metric::read &&
                                                     result.variant == variants::main_memory;
                                          }),
                           &Result::source);
    return key_metrics;
}

std::vector<std::string> find_faulty_component_ids(const FindingSet& finding_set) {
    std::vector<std::string> faulty_component_ids;
    for (const auto& finding : finding_set.findings) {
        for (const auto& component_id : finding.component_ids) {
            if (finding.severity != Severity::info &&
                std::ranges::count(faulty_component_ids, component_id) == 0) {
                faulty_component_ids.push_back(component_id);
            }
        }
    }
    return faulty_component_ids;
}

std::vector<Figure> build_key_metric_charts(const Run& run, const Evaluation& evaluation,
                                            const PathLimits& limits) {
    // A bar is marked only if both its component and its result failed. This excludes the normal
    // results of a faulty component, and the results of healthy components that the fault slows.
    const auto faulty_component_ids = find_faulty_component_ids(evaluation.finding_set);
    const auto is_faulty = [&](const KeyMetric& key_metric) {
        const auto result_index = static_cast<std::size_t>(key_metric.result - run.results.data());
        return std::ranges::count(faulty_component_ids, key_metric.component_id) > 0 &&
               std::ranges::binary_search(evaluation.failing_result_indices, result_index);
    };
    std::vector<BarChart> charts;
    for (const auto& key_metric : find_key_metrics(run)) {
        if (charts.empty() || charts.back().title != key_metric.title) {
            charts.push_back({.title = key_metric.title, .unit = "GB/s"});
        }
        charts.back().bars.push_back(make_key_metric_bar(
            key_metric, limits.get_limit(*key_metric.result), is_faulty(key_metric)));
    }
    if (std::ranges::all_of(charts, [](const BarChart& chart) { return chart.bars.size() == 1; })) {
        charts = {merge_bar_charts(charts)};
    }
    std::erase_if(charts, [](const BarChart& chart) { return chart.bars.empty(); });
    return {charts.begin(), charts.end()};
}

}  // namespace linkmeter
