#pragma once

#include <string>
#include <vector>

#include "reports/document/figure.hpp"

// A chart's title, axes and reference lines. Lengths are in pixels.

namespace linkmeter {

inline constexpr double chart_width = 480;
inline constexpr double chart_font_size = 12;
inline constexpr double chart_line_height = 17;
inline constexpr const char* accent_color = "#2f7ed8";
inline constexpr const char* muted_attribute = R"( fill-opacity=".72")";

/// Renders the title and the unit on the chart's first line.
std::string render_chart_heading(const std::string& title, const std::string& unit);

/// An axis whose range is extended to round bounds that contain all its values.
class AxisScale {
public:
    /// `min_step` is the minimum tick spacing of a linear axis. Pass 1 for an axis of counts.
    AxisScale(const Axis& axis, std::vector<double> values, double min_step = 0);

    [[nodiscard]] bool can_plot(double value) const;
    /// Maps the axis range to [0, 1].
    [[nodiscard]] double normalize_value(double value) const;
    [[nodiscard]] const std::vector<ReferenceLine>& get_ticks() const { return ticks_; }

private:
    void build_size_ticks();
    void build_log_ticks();
    void build_date_ticks();
    void build_linear_ticks(double min_step);

    bool is_logarithmic_;
    double min_value_ = 1;
    double max_value_ = 1;
    std::vector<ReferenceLine> ticks_;
};

class Plot {
public:
    Plot(AxisScale x_scale, AxisScale y_scale, std::vector<ReferenceLine> vertical_lines);

    [[nodiscard]] bool can_plot(Point value) const {
        return x_scale_.can_plot(value.x) && y_scale_.can_plot(value.y);
    }
    [[nodiscard]] Point to_pixel_point(Point value) const;
    /// Renders the grid, the tick labels, the vertical lines and the x axis label.
    [[nodiscard]] std::string render_frame(const std::string& x_label) const;
    /// Returns the y coordinate of the frame's lower edge.
    [[nodiscard]] double get_bottom() const;
    [[nodiscard]] std::string render_horizontal_line(double y, const char* color,
                                                     double stroke_width,
                                                     const char* attributes) const;

private:
    [[nodiscard]] double to_pixel_x(double value) const;
    [[nodiscard]] double to_pixel_y(double value) const;
    /// Returns the left edge of the label centered on `reference_line`, clamped to the chart.
    [[nodiscard]] double get_label_left(const ReferenceLine& reference_line) const;

    AxisScale x_scale_;
    AxisScale y_scale_;
    std::vector<ReferenceLine> vertical_lines_;
    std::vector<std::size_t> label_row_indices_;  ///< the text row of each vertical line's label
    double left_ = 0;
    double top_ = 0;
};

}  // namespace linkmeter
