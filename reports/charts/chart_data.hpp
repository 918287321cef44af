#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/query/path_limits.hpp"
#include "reports/document/figure.hpp"
#include "reports/document/pivot_table.hpp"

// Converts results to chart data.

namespace linkmeter {

/// Maps the median of a cell's results to a shade intensity, relative to the whole table.
class ShadingScale {
public:
    explicit ShadingScale(const ResultSelection& table_results);
    std::optional<double> operator()(const ResultSelection& cell_results) const;

private:
    double scale_minimum_ = 0;
    double scale_maximum_ = 0;
};

/// Returns the median value at each transfer size.
std::vector<Point> compute_points_by_size(const ResultSelection& results);
/// Returns an empty chart with log axes and the transfer size on the x axis.
LineChart make_size_chart(const std::string& title, const std::string& unit);
/// Returns a chart of `results` by transfer size, with one curve per distinct `get_curve_name`.
LineChart build_size_chart(const std::string& title, const ResultSelection& results,
                           const LabelGetter& get_curve_name);

/// Returns one line for each distinct theoretical peak among the results' paths.
std::vector<ReferenceLine> build_peak_lines(const ResultSelection& results,
                                            const PathLimits& limits);

/// If `chart` has more than four curves, labels only the two that deviate most from the median of
/// all y values, and turns the others into gray background curves.
void highlight_outlier_curves(LineChart& chart);

}  // namespace linkmeter
