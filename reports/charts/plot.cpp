#include "reports/charts/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "reports/charts/binning.hpp"
#include "reports/charts/svg.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr double plot_height = 180;
constexpr double plot_right = chart_width - 14;
constexpr double label_gap = 8;

std::string format_tick_label(double value) {
    return value >= 1000 && value == std::round(value) ? format_value(value)
                                                       : fmt::format("{:.6g}", value + 0.0);
}

std::string format_date_tick(double unix_time, const char* time_format) {
    const auto time = static_cast<std::time_t>(unix_time);
    std::tm calendar_time{};
    gmtime_r(&time, &calendar_time);
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), time_format, &calendar_time)};
}

double estimate_label_width(const ReferenceLine& reference_line) {
    return estimate_text_width(reference_line.label, chart_font_size);
}

}  // namespace

std::string render_chart_heading(const std::string& title, const std::string& unit) {
    const auto truncated_unit = truncate_to_width(unit, chart_width / 2, chart_font_size);
    const auto truncated_title = truncate_to_width(
        title, chart_width - estimate_text_width(truncated_unit, chart_font_size) - 12, 13);
    if (title.empty()) {
        return render_svg_text({1, 14}, truncated_unit, muted_attribute);
    }
    return render_svg_text({1, 14}, truncated_title, R"( font-size="13" font-weight="bold")") +
           render_svg_text({chart_width - 2, 14}, truncated_unit,
                           std::string(muted_attribute) + R"( text-anchor="end")");
}

AxisScale::AxisScale(const Axis& axis, std::vector<double> values, double min_step)
    : is_logarithmic_(axis.scale == ScaleType::log) {
    values.insert(values.end(), axis.includes_zero ? 1 : 0, 0.0);
    std::erase_if(values, [this](double value) { return !can_plot(value); });
    if (!values.empty()) {
        min_value_ = std::ranges::min(values);
        max_value_ = std::ranges::max(values);
    }
    if (is_logarithmic_ && axis.tick_format == TickFormat::bytes) {
        build_size_ticks();
    } else if (is_logarithmic_) {
        build_log_ticks();
    } else if (axis.tick_format == TickFormat::date) {
        build_date_ticks();
    } else {
        build_linear_ticks(min_step);
    }
}

bool AxisScale::can_plot(double value) const {
    return is_drawable(value) && (!is_logarithmic_ || (value > 0 && is_drawable(1 / value)));
}

double AxisScale::normalize_value(double value) const {
    return is_logarithmic_ ? std::log(value / min_value_) / std::log(max_value_ / min_value_)
                           : (value - min_value_) / (max_value_ - min_value_);
}

void AxisScale::build_size_ticks() {
    const int min_exponent = static_cast<int>(std::floor(std::log2(min_value_)));
    const int max_exponent =
        std::max(static_cast<int>(std::ceil(std::log2(max_value_))), min_exponent + 1);
    min_value_ = std::exp2(min_exponent);
    max_value_ = std::exp2(max_exponent);
    // Each stride divides 10, so 1 KiB, 1 MiB and 1 GiB are always ticks.
    const int stride = max_exponent - min_exponent > 35   ? 10
                       : max_exponent - min_exponent > 14 ? 5
                       : max_exponent - min_exponent > 6  ? 2
                                                          : 1;
    for (int exponent = min_exponent; exponent <= max_exponent; ++exponent) {
        if (exponent % stride == 0) {
            const double bytes = std::exp2(exponent);
            ticks_.push_back({format_size(clamp_to_bytes(bytes)), bytes});
        }
    }
}

void AxisScale::build_log_ticks() {
    // The axis bounds and the ticks are 1, 2 or 5 times a power of ten. If the bounds differ by a
    // factor of more than 300, only powers of ten are ticks.
    max_value_ = round_up_step(max_value_ * 1.02);
    min_value_ = 1 / round_up_step(1 / min_value_);
    const bool has_only_decade_ticks = max_value_ / min_value_ > 300;
    for (double step = min_value_; step < max_value_ * 1.01;) {
        if (!has_only_decade_ticks || std::abs(std::remainder(std::log10(step), 1)) < 0.01) {
            ticks_.push_back({format_tick_label(step >= 1 ? std::round(step) : step), step});
        }
        step = round_up_step(step * 1.5);
    }
}

void AxisScale::build_date_ticks() {
    constexpr double seconds_per_hour = 3600;
    constexpr double seconds_per_day = 24 * seconds_per_hour;
    max_value_ = std::max(max_value_, min_value_ + 1);
    double step = std::ceil((max_value_ - min_value_) / 5 / seconds_per_day) * seconds_per_day;
    for (const double candidate_step :
         {12 * seconds_per_hour, 6 * seconds_per_hour, 3 * seconds_per_hour, seconds_per_hour,
          900.0, 300.0, 60.0, 10.0, 1.0}) {
        step = 5 * candidate_step >= max_value_ - min_value_ ? candidate_step : step;
    }
    const auto* time_format = step >= 30 * seconds_per_day   ? "%Y-%m-%d"
                              : step >= seconds_per_day      ? "%d %b"
                              : step >= 3 * seconds_per_hour ? "%d %b %H:%M"
                              : step >= 60                   ? "%H:%M"
                                                             : "%H:%M:%S";
    for (auto i = std::llround(std::ceil(min_value_ / step));
         static_cast<double>(i) * step <= max_value_; ++i) {
        const double tick_value = static_cast<double>(i) * step;
        ticks_.push_back({format_date_tick(tick_value, time_format), tick_value});
    }
}

void AxisScale::build_linear_ticks(double min_step) {
    const double span = std::max({max_value_ - min_value_, std::abs(max_value_) / 100, 1e-9});
    const double step =
        round_up_step(std::max(min_value_ == 0 && max_value_ == 0 ? 1 : span / 6, min_step));
    const auto first_index = std::llround(std::floor(min_value_ / step + 1e-9));
    const auto last_index =
        std::max(std::llround(std::ceil(max_value_ / step - 1e-9)), first_index + 1);
    for (auto i = first_index; i <= last_index; ++i) {
        const double tick_value = static_cast<double>(i) * step;
        ticks_.push_back({format_tick_label(tick_value), tick_value});
    }
    min_value_ = ticks_.front().value;
    max_value_ = ticks_.back().value;
}

Plot::Plot(AxisScale x_scale, AxisScale y_scale, std::vector<ReferenceLine> vertical_lines)
    : x_scale_(std::move(x_scale)),
      y_scale_(std::move(y_scale)),
      vertical_lines_(std::move(vertical_lines)) {
    for (const auto& tick : y_scale_.get_ticks()) {
        left_ = std::max(left_, estimate_label_width(tick) + label_gap);
    }
    std::erase_if(vertical_lines_, [this](const ReferenceLine& vertical_line) {
        return !x_scale_.can_plot(vertical_line.value);
    });
    std::ranges::sort(vertical_lines_, {}, &ReferenceLine::value);
    std::vector<double> label_row_ends;
    for (auto& vertical_line : vertical_lines_) {
        vertical_line.label =
            truncate_to_width(vertical_line.label, chart_width / 2, chart_font_size);
        const double start = get_label_left(vertical_line);
        const auto row_index = static_cast<std::size_t>(
            std::ranges::find_if(label_row_ends, [&](double end) { return end <= start; }) -
            label_row_ends.begin());
        label_row_ends.resize(std::max(label_row_ends.size(), row_index + 1));
        label_row_ends[row_index] = start + estimate_label_width(vertical_line) + label_gap;
        label_row_indices_.push_back(row_index);
    }
    top_ = 32 + chart_line_height * static_cast<double>(label_row_ends.size());
}

double Plot::to_pixel_x(double value) const {
    return left_ + x_scale_.normalize_value(value) * (plot_right - left_);
}

double Plot::to_pixel_y(double value) const {
    return top_ + (1 - y_scale_.normalize_value(value)) * plot_height;
}

Point Plot::to_pixel_point(Point value) const {
    return {to_pixel_x(value.x), to_pixel_y(value.y)};
}

double Plot::get_label_left(const ReferenceLine& reference_line) const {
    const double width = estimate_label_width(reference_line);
    return std::clamp(to_pixel_x(reference_line.value) - width / 2, 0.0, chart_width - width);
}

double Plot::get_bottom() const {
    return top_ + plot_height + 2 * chart_line_height + 8;
}

std::string Plot::render_horizontal_line(double y, const char* color, double stroke_width,
                                         const char* attributes) const {
    return y_scale_.can_plot(y)
               ? render_svg_polyline({{left_, to_pixel_y(y)}, {plot_right, to_pixel_y(y)}}, color,
                                     stroke_width, attributes)
               : "";
}

std::string Plot::render_frame(const std::string& x_label) const {
    constexpr const char* grid_attribute = R"( stroke-opacity=".13")";
    const auto centered_attributes = std::string(muted_attribute) + R"( text-anchor="middle")";
    const double axis_y = top_ + plot_height;
    const auto render_vertical_line = [&](double x, const char* attributes) {
        return render_svg_polyline({{to_pixel_x(x), top_}, {to_pixel_x(x), axis_y}}, "currentColor",
                                   1, attributes);
    };
    std::string svg;
    double max_label_y = axis_y + chart_line_height;
    for (const auto& tick : y_scale_.get_ticks()) {
        if (to_pixel_y(tick.value) < max_label_y) {
            svg += render_horizontal_line(tick.value, "currentColor", 1, grid_attribute) +
                   render_svg_text({left_ - 6, to_pixel_y(tick.value) + 4}, tick.label,
                                   std::string(muted_attribute) + R"( text-anchor="end")");
            max_label_y = to_pixel_y(tick.value) - chart_line_height;
        }
    }
    double min_label_x = 0;
    for (const auto& tick : x_scale_.get_ticks()) {
        svg += render_vertical_line(tick.value, grid_attribute);
        if (const double start = get_label_left(tick); start >= min_label_x) {
            svg += render_svg_text({start + estimate_label_width(tick) / 2, axis_y + 19},
                                   tick.label, centered_attributes);
            min_label_x = start + estimate_label_width(tick) + 2;
        }
    }
    for (std::size_t i = 0; i < vertical_lines_.size(); ++i) {
        svg +=
            render_vertical_line(vertical_lines_[i].value,
                                 R"( stroke-opacity=".6" stroke-dasharray="2 3")") +
            render_svg_text(
                {get_label_left(vertical_lines_[i]) + estimate_label_width(vertical_lines_[i]) / 2,
                 top_ - 10 - chart_line_height * static_cast<double>(label_row_indices_[i])},
                vertical_lines_[i].label, centered_attributes);
    }
    return svg +
           render_svg_polyline({{left_, axis_y}, {plot_right, axis_y}}, "currentColor", 1,
                               R"( opacity=".5")") +
           render_svg_text({(left_ + plot_right) / 2, axis_y + 19 + chart_line_height},
                           truncate_to_width(x_label, plot_right - left_, chart_font_size),
                           centered_attributes);
}

}  // namespace linkmeter
