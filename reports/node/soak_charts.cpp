#include <fmt/format.h>

#include <algorithm>

#include "model/soak_trace.hpp"
#include "reports/charts/chart_data.hpp"
#include "reports/document/soak_gauges.hpp"
#include "reports/node/soak_sections.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

std::string get_soak_chart_title(const RateTrace& trace) {
    const bool has_gpu_source = trace.source.is_gpu();
    const bool has_gpu_destination = trace.destination.is_gpu();
    if (is_arithmetic_trace(trace)) {
        return to_upper_case(get_name(trace.method)) + " compute";
    }
    if (has_gpu_source != has_gpu_destination) {
        return has_gpu_destination ? "Host to GPU (H2D)" : "GPU to host (D2H)";
    }
    return !has_gpu_destination                ? "Host memory"
           : trace.source == trace.destination ? "GPU memory"
                                               : "GPU to GPU (P2P)";
}

LineChart make_soak_chart(const std::string& title, const char* unit) {
    return {.title = title,
            .x_axis = {.label = "elapsed seconds", .includes_zero = true},
            .y_axis = {.label = unit, .includes_zero = true}};
}

void add_soak_chart(std::vector<Figure>& figures, LineChart chart) {
    highlight_outlier_curves(chart);
    if (!chart.curves.empty()) {
        figures.emplace_back(std::move(chart));
    }
}

}  // namespace

std::vector<Figure> build_soak_rate_charts(const SoakTraces& soak) {
    std::vector<LineChart> charts;
    for (const auto& trace : soak.rate_traces) {
        const auto existing_chart =
            std::ranges::find(charts, get_soak_chart_title(trace), &LineChart::title);
        auto& chart = existing_chart != charts.end()
                          ? *existing_chart
                          : charts.emplace_back(
                                make_soak_chart(get_soak_chart_title(trace),
                                                is_arithmetic_trace(trace) ? "GFLOP/s" : "GB/s"));
        auto& curve = chart.curves.emplace_back(
            Curve{trace.source == trace.destination
                      ? trace.source.get_name()
                      : fmt::format("{} to {}", trace.source, trace.destination)});
        for (const auto& point : trace.points) {
            curve.points.push_back({point.elapsed_seconds, point.median});
        }
    }
    std::vector<Figure> figures;
    for (auto& chart : charts) {
        add_soak_chart(figures, std::move(chart));
    }
    return figures;
}

std::vector<Figure> build_soak_gauge_charts(const SoakTraces& soak) {
    std::vector<Figure> figures;
    for (const auto& gauge : soak_gauges) {
        auto chart = make_soak_chart(gauge.title, gauge.unit);
        for (const auto& trace : soak.gpu_traces) {
            auto& curve = chart.curves.emplace_back(Curve{trace.gpu_id});
            for (const auto& point : trace.points) {
                if (const auto value = point.sensors.*gauge.sample_field) {
                    curve.points.push_back({point.elapsed_seconds, *value});
                }
            }
        }
        add_soak_chart(figures, std::move(chart));
    }
    return figures;
}

}  // namespace linkmeter
