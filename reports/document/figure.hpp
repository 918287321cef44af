#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// Chart data. HTML renders every figure type. Text and Markdown render only histograms and heat
// maps, so important values must also appear in a table.

namespace linkmeter {

enum class ScaleType : std::uint8_t { linear, log };
/// The format of tick labels. `bytes` requires a log scale, and `date` (Unix time, shown in UTC)
/// requires a linear scale.
enum class TickFormat : std::uint8_t { number, bytes, date };

struct Axis {
    std::string label;  ///< usually the unit, such as "GB/s"
    ScaleType scale = ScaleType::linear;
    TickFormat tick_format = TickFormat::number;
    bool includes_zero = false;
};

struct Point {
    double x = 0;
    double y = 0;
};

struct Curve {
    std::string name;  ///< empty to omit the curve from the legend
    /// Points that are not finite, or not positive on a log axis, are skipped.
    std::vector<Point> points;
    /// Rendered as a thin gray line behind the other curves.
    bool is_background = false;
};

/// A labeled horizontal or vertical line across a chart.
struct ReferenceLine {
    std::string label;
    double value = 0;
};

struct LineChart {
    std::string title;
    Axis x_axis;
    Axis y_axis;
    std::vector<Curve> curves;
    std::vector<ReferenceLine> horizontal_lines;  ///< at y values
    std::vector<ReferenceLine> vertical_lines;    ///< at x values
};

/// A histogram holds the raw values, because each output format chooses its own bins.
struct Histogram {
    std::string title;
    std::string unit;
    std::string count_label;  ///< the objects that are counted, such as "nodes"
    std::vector<double> values;
    std::vector<ReferenceLine> vertical_lines;
};

struct Bar {
    std::string label;
    double value = 0;
    /// Rendered as an outline around the bar.
    std::optional<double> theoretical_peak;
    /// Printed after the bar. If empty, `value` is printed.
    std::string text;
    bool is_faulty = false;
};

/// Horizontal bars that start at zero and share one scale.
struct BarChart {
    std::string title;
    std::string unit;
    std::vector<Bar> bars;
};

/// A matrix too large for a table; for a small one, set `Cell::shade_intensity` instead. If the
/// cells do not all fit, they are merged into blocks, and each block shows its worst value.
struct HeatMap {
    std::string title;
    std::string unit;
    std::vector<std::string> row_labels;
    std::vector<std::string> column_labels;
    std::vector<std::optional<double>> values;  ///< row-major
    bool is_lower_worse = true;
};

/// A complete <svg> element with a white background and a `width`, as `to_svg(Diagram)` returns.
/// It is the only string in a document that is not escaped.
struct SvgImage {
    std::string svg;
};

using Figure = std::variant<LineChart, Histogram, BarChart, HeatMap, SvgImage>;

}  // namespace linkmeter
