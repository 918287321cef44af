#include "reports/charts/charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "reports/charts/binning.hpp"
#include "reports/charts/plot.hpp"
#include "reports/charts/svg.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// The colors are legible on white and on black. A curve's style index selects its color and its
/// marker shape, which is a relative SVG path.
constexpr std::array curve_colors{accent_color, "#e07b00", "#1a9e77", "#cc5aa0",
                                  "#8a6fd8",    "#a08a1e", "#22a5c4", "#8b8f98"};
constexpr std::array marker_shapes{"m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
                                   "m-2.7-2.7h5.4v5.4h-5.4z",
                                   "m0-3.8l3.6 6.4h-7.2z",
                                   "m0-3.8l3.8 3.8-3.8 3.8-3.8-3.8z",
                                   "m0 3.8l3.6-6.4h-7.2z",
                                   "m-1-4h2v3h3v2h-3v3h-2v-3h-3v-2h3z",
                                   "m3.8 0l-6.4 3.6v-7.2z",
                                   "m-3.8 0l6.4 3.6v-7.2z"};
constexpr std::array reference_line_dashes{
    R"( stroke-dasharray="7 4")", R"( stroke-dasharray="2 3")", R"( stroke-dasharray="9 3 2 3")"};

/// Renders the line and its markers. A curve with more than 32 points gets only about 12 markers.
std::string render_curve(const std::vector<Point>& points, const Curve& curve,
                         std::size_t style_index) {
    if (curve.is_background && points.size() > 1) {
        return render_svg_polyline(points, "currentColor", 1, R"( stroke-opacity=".3")");
    }
    const auto* color = curve.is_background ? curve_colors.back()
                                            : curve_colors.at(style_index % curve_colors.size());
    const std::size_t marker_stride = points.size() > 32 ? points.size() / 12 : 1;
    std::string markers;
    for (std::size_t i = style_index % marker_stride; i < points.size(); i += marker_stride) {
        markers += fmt::format("M{:.1f} {:.1f}{}", points[i].x, points[i].y,
                               marker_shapes.at((style_index + style_index / marker_shapes.size()) %
                                                marker_shapes.size()));
    }
    return render_svg_polyline(points, color, 1.7, R"( stroke-linejoin="round")") +
           fmt::format("<path d=\"{}\" fill=\"{}\"/>\n", markers, color);
}

/// Lays out legend entries left to right below a chart, wrapping at the chart's width.
class Legend {
public:
    explicit Legend(double top) : y_(top - chart_line_height) {}

    /// Adds the label `name`, and returns the endpoints of the line sample that the caller draws
    /// before the label.
    std::vector<Point> add_entry(const std::string& name) {
        constexpr double sample_width = 24;
        const auto text = truncate_to_width(name, chart_width - sample_width - 8, chart_font_size);
        const double width = sample_width + 6 + estimate_text_width(text, chart_font_size);
        if (x_ + width > chart_width) {
            x_ = 1;
            y_ += chart_line_height;
        }
        labels_svg_ += render_svg_text({x_ + sample_width + 6, y_ + 13}, text);
        std::vector<Point> endpoints{{x_, y_ + 9}, {x_ + sample_width, y_ + 9}};
        x_ += width + 10;
        return endpoints;
    }
    [[nodiscard]] const std::string& get_labels_svg() const { return labels_svg_; }
    [[nodiscard]] double get_bottom() const { return y_ + chart_line_height + 2; }

private:
    double x_ = chart_width;
    double y_;
    std::string labels_svg_;
};

std::vector<double> append_line_values(std::vector<double> values,
                                       const std::vector<ReferenceLine>& lines) {
    for (const auto& line : lines) {
        values.push_back(line.value);
    }
    return values;
}

Plot make_plot(const LineChart& chart) {
    std::vector<double> x_values;
    std::vector<double> y_values;
    for (const auto& curve : chart.curves) {
        for (const auto& [x, y] : curve.points) {
            x_values.push_back(x);
            y_values.push_back(y);
        }
    }
    return {AxisScale(chart.x_axis, append_line_values(x_values, chart.vertical_lines)),
            AxisScale(chart.y_axis, append_line_values(y_values, chart.horizontal_lines)),
            chart.vertical_lines};
}

std::string format_bar_text(const Bar& bar) {
    return (bar.is_faulty ? "! " : "") + (bar.text.empty() ? format_value(bar.value) : bar.text);
}

}  // namespace

std::string to_svg(const LineChart& chart) {
    const auto plot = make_plot(chart);
    Legend legend(plot.get_bottom());
    auto body = render_chart_heading(chart.title, chart.y_axis.label) +
                plot.render_frame(chart.x_axis.label);
    std::string foreground_svg;
    std::size_t style_index = 0;
    for (const auto& curve : chart.curves) {
        std::vector<Point> points;
        for (const auto& point : curve.points) {
            if (plot.can_plot(point)) {
                points.push_back(plot.to_pixel_point(point));
            }
        }
        (curve.is_background ? body : foreground_svg) += render_curve(points, curve, style_index);
        if (!curve.name.empty()) {
            const auto endpoints = legend.add_entry(curve.name);
            const Point middle{(endpoints[0].x + endpoints[1].x) / 2, endpoints[0].y};
            body += curve.is_background
                        ? render_curve(endpoints, curve, style_index)
                        : render_svg_polyline(
                              endpoints, curve_colors.at(style_index % curve_colors.size()), 1.7) +
                              render_curve({middle}, curve, style_index);
        }
        style_index += curve.is_background ? 0 : 1;
    }
    for (std::size_t i = 0; i < chart.horizontal_lines.size(); ++i) {
        const auto* dashes = reference_line_dashes.at(i % reference_line_dashes.size());
        body += plot.render_horizontal_line(chart.horizontal_lines[i].value, "currentColor", 1.2,
                                            dashes) +
                render_svg_polyline(legend.add_entry(chart.horizontal_lines[i].label),
                                    "currentColor", 1.2, dashes);
    }
    return render_svg_element(
        chart_width, legend.get_bottom(), chart_font_size,
        fmt::format("{}: {} by {}", chart.title, chart.y_axis.label, chart.x_axis.label),
        body + foreground_svg + legend.get_labels_svg());
}

std::string to_svg(const Histogram& histogram) {
    const auto bins = compute_bins(histogram.values, 30);
    // Pad the x axis so that nearly equal values form a narrow peak instead of filling it.
    const double middle = bins.get_edge(bins.counts.size() / 2);
    const double half_span = 8 * bins.width;
    const double axis_minimum =
        bins.first_edge < 0 ? middle - half_span : std::max(middle - half_span, 0.0);
    const Plot plot(
        AxisScale({}, append_line_values({axis_minimum, bins.first_edge,
                                          bins.get_edge(bins.counts.size()), middle + half_span},
                                         histogram.vertical_lines)),
        AxisScale({.includes_zero = true}, {bins.counts.begin(), bins.counts.end()}, 1),
        histogram.vertical_lines);
    auto body = render_chart_heading(histogram.title, histogram.count_label);
    for (std::size_t i = 0; i < bins.counts.size(); ++i) {
        const Point corner{bins.get_edge(i), static_cast<double>(bins.counts[i])};
        if (bins.counts[i] > 0 && plot.can_plot(corner)) {
            const auto top = plot.to_pixel_point(corner);
            const auto end = plot.to_pixel_point({bins.get_edge(i + 1), 0});
            // The minimum height keeps a count of 1 visible next to counts in the thousands.
            const double height = std::max(end.y - top.y, 3.0);
            body += render_svg_rectangle({top.x, end.y - height}, std::max(end.x - top.x - 1, 1.5),
                                         height, fmt::format(R"( fill="{}")", accent_color));
        }
    }
    return render_svg_element(
        chart_width, plot.get_bottom(), chart_font_size,
        fmt::format("{}: {} by {}", histogram.title, histogram.count_label, histogram.unit),
        body + plot.render_frame(histogram.unit));
}

std::string to_svg(const BarChart& chart) {
    constexpr double row_height = 21;
    constexpr double bar_height = 13;
    double label_width = 0;
    double value_width = 0;
    double max_value = 1e-9;
    for (const auto& bar : chart.bars) {
        label_width = std::clamp(estimate_text_width(bar.label, chart_font_size), label_width,
                                 0.42 * chart_width);
        value_width = std::clamp(estimate_text_width(format_bar_text(bar), chart_font_size),
                                 value_width, 0.3 * chart_width);
        for (const double value : {bar.value, bar.theoretical_peak.value_or(0)}) {
            max_value = is_drawable(value) ? std::max(max_value, value) : max_value;
        }
    }
    const double left = label_width + 9;
    const auto compute_bar_length = [&](double value) {
        return value > 0 && value <= max_value
                   ? value / max_value * (chart_width - left - value_width - 9)
                   : 0;
    };
    auto body = render_chart_heading(chart.title, chart.unit);
    double y = 28;
    for (const auto& bar : chart.bars) {
        const double limit_length = compute_bar_length(bar.theoretical_peak.value_or(0));
        body += render_svg_text({1, y + 11},
                                truncate_to_width(bar.label, label_width, chart_font_size));
        body += render_svg_rectangle(
            {left, y}, compute_bar_length(bar.value), bar_height,
            fmt::format(R"( fill="{}")", bar.is_faulty ? fault_color : accent_color));
        body +=
            bar.theoretical_peak
                ? render_svg_rectangle({left, y}, limit_length, bar_height,
                                       R"( fill="none" stroke="currentColor" stroke-opacity=".5")")
                : "";
        body += render_svg_text(
            {left + std::max(limit_length, compute_bar_length(bar.value)) + 6, y + 11},
            truncate_to_width(format_bar_text(bar), value_width, chart_font_size),
            bar.is_faulty ? R"( font-weight="bold")" : "");
        y += row_height;
    }
    return render_svg_element(chart_width, y, chart_font_size, chart.title + ": " + chart.unit,
                              body);
}

}  // namespace linkmeter
