#include "reports/node/soak_sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/soak_trace.hpp"
#include "reports/document/labels.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

Section build_soak_rate_section(const Run& run, const SoakTraces& soak) {
    Section section{
        .title = std::string("Soak test") + get_simulated_suffix(run.is_simulated),
        .table = {.columns = {{"workload", Align::left}, {"first"}, {"last"}, {"minimum"}}},
        .notes = {
            {"Workloads of the same type run concurrently. GPU memory copies count bytes read "
             "plus written.",
             TextStyle::faint}}};
    double elapsed_seconds = 0;
    for (const auto& trace : soak.rate_traces) {
        if (!trace.points.empty()) {
            elapsed_seconds = std::max(elapsed_seconds, trace.points.back().elapsed_seconds);
            section.table.rows.push_back(
                {is_arithmetic_trace(trace)
                     ? fmt::format("{} {}, GFLOP/s", trace.source, trace.method)
                     : fmt::format("{} -> {}", trace.source, trace.destination),
                 format_value(trace.points.front().median),
                 format_value(trace.points.back().median),
                 format_value(
                     std::ranges::min(trace.points, {}, &RateTracePoint::minimum).minimum)});
        }
    }
    section.subtitle = fmt::format("GB/s; ran {:g} s of the planned {:g} s", elapsed_seconds,
                                   soak.planned_seconds);
    return section;
}

std::string format_gauge_range(const GpuTrace& trace,
                               std::optional<double> GpuSensorSample::* gauge) {
    std::set<long> values;
    for (const auto& point : trace.points) {
        if (const auto value = point.sensors.*gauge) {
            values.insert(std::lround(*value));
        }
    }
    return values.empty()       ? "unknown"
           : values.size() == 1 ? std::to_string(*values.begin())
                                : fmt::format("{}-{}", *values.begin(), *values.rbegin());
}

Row build_soak_gpu_row(const GpuTrace& trace) {
    std::set<std::string> pcie_modes;
    std::set<std::string> events;
    bool has_throttle_data = false;
    for (const auto& [elapsed_seconds, sensors, error_increases] : trace.points) {
        pcie_modes.insert(
            sensors.pcie_mode.is_known()
                ? fmt::format("{} x{}", sensors.pcie_mode.generation, sensors.pcie_mode.lane_count)
                : "unknown");
        has_throttle_data |= sensors.throttle_reasons.has_value();
        for (const auto throttle_reason :
             sensors.throttle_reasons.value_or(std::vector<ThrottleReason>{})) {
            events.insert(get_name(throttle_reason));
        }
    }
    for (const auto& [counter, count] : trace.points.back().error_increases) {
        events.insert(fmt::format("{} +{}", counter, count));
    }
    if (events.empty()) {
        events.insert(has_throttle_data ? "none" : "unknown");
    }
    return {trace.gpu_id,
            join_strings({pcie_modes.begin(), pcie_modes.end()}, ", "),
            format_gauge_range(trace, &GpuSensorSample::clock_mhz),
            format_gauge_range(trace, &GpuSensorSample::temperature_celsius),
            format_gauge_range(trace, &GpuSensorSample::power_watts),
            join_strings({events.begin(), events.end()}, ", ")};
}

}  // namespace

Document build_soak_sections(const Run& run) {
    if (!run.soak_traces || run.soak_traces->rate_traces.empty()) {
        return {};
    }
    Document document{build_soak_rate_section(run, *run.soak_traces)};
    document.back().figures = build_soak_rate_charts(*run.soak_traces);
    Table table{.columns = {{"GPU", Align::left},
                            {"PCIe"},
                            {"MHz"},
                            {"°C"},
                            {"W"},
                            {"throttling and errors", Align::left}}};
    for (const auto& trace : run.soak_traces->gpu_traces) {
        if (!trace.points.empty()) {
            table.rows.push_back(build_soak_gpu_row(trace));
        }
    }
    add_section(document, {.title = "GPU telemetry during the soak test",
                           .table = table,
                           .figures = build_soak_gauge_charts(*run.soak_traces)});
    return document;
}

}  // namespace linkmeter
