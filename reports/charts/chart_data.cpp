#include "reports/charts/chart_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "reports/charts/binning.hpp"
#include "util/statistics.hpp"
#include "util/units.hpp"

namespace linkmeter {

ShadingScale::ShadingScale(const ResultSelection& table_results) {
    if (const auto values = get_values(table_results); !values.empty()) {
        scale_maximum_ = std::ranges::max(values);
        scale_minimum_ = compute_shading_minimum(std::ranges::min(values), scale_maximum_);
    }
}

std::optional<double> ShadingScale::operator()(const ResultSelection& cell_results) const {
    const auto values = get_values(cell_results);
    if (values.empty() || scale_maximum_ <= scale_minimum_) {
        return std::nullopt;
    }
    return (compute_median(values) - scale_minimum_) / (scale_maximum_ - scale_minimum_);
}

std::vector<Point> compute_points_by_size(const ResultSelection& results) {
    std::map<std::size_t, std::vector<double>> values_by_size;
    for (const auto* result : filter_measured(results)) {
        values_by_size[result->bytes].push_back(*result->value);
    }
    std::vector<Point> points;
    points.reserve(values_by_size.size());
    for (const auto& [bytes, values] : values_by_size) {
        points.push_back({static_cast<double>(bytes), compute_median(values)});
    }
    return points;
}

LineChart make_size_chart(const std::string& title, const std::string& unit) {
    return {.title = title,
            .x_axis = {"transfer size", ScaleType::log, TickFormat::bytes},
            .y_axis = {unit, ScaleType::log}};
}

LineChart build_size_chart(const std::string& title, const ResultSelection& results,
                           const LabelGetter& get_curve_name) {
    auto chart = make_size_chart(title, results.empty() ? "" : get_name(results.front()->unit));
    for (const auto& curve_results : group_results(filter_measured(results), get_curve_name)) {
        chart.curves.push_back(
            {get_curve_name(*curve_results.front()), compute_points_by_size(curve_results)});
    }
    return chart;
}

std::vector<ReferenceLine> build_peak_lines(const ResultSelection& results,
                                            const PathLimits& limits) {
    std::vector<ReferenceLine> lines;
    for (const auto* result : results) {
        const auto limit = limits.get_limit(*result);
        if (limit.theoretical_peak &&
            std::ranges::count(lines, *limit.theoretical_peak, &ReferenceLine::value) == 0) {
            lines.push_back({fmt::format("{} peak: {}", limit.bottleneck_description,
                                         format_value(*limit.theoretical_peak)),
                             *limit.theoretical_peak});
        }
    }
    return lines;
}

void highlight_outlier_curves(LineChart& chart) {
    constexpr std::size_t max_labeled_count = 4;
    constexpr std::size_t outlier_count = 2;
    auto& curves = chart.curves;
    std::erase_if(curves, [](const Curve& curve) { return curve.points.empty(); });
    if (curves.size() <= max_labeled_count) {
        return;
    }
    std::vector<double> y_values;
    for (const auto& curve : curves) {
        std::ranges::transform(curve.points, std::back_inserter(y_values), &Point::y);
    }
    const auto compute_distance = [median_y = compute_median(y_values)](const Point& point) {
        return std::abs(point.y - median_y);
    };
    std::ranges::stable_sort(curves, std::greater{}, [&](const Curve& curve) {
        return compute_distance(std::ranges::max(curve.points, {}, compute_distance));
    });
    for (std::size_t i = outlier_count; i < curves.size(); ++i) {
        curves[i].is_background = true;
        curves[i].name = i == outlier_count ? fmt::format("{} others, closer to the median",
                                                          curves.size() - outlier_count)
                                            : "";
    }
}

}  // namespace linkmeter
