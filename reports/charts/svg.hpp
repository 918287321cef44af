#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reports/document/figure.hpp"

// SVG primitives for the topology diagram and the charts. Lengths are in pixels.

namespace linkmeter {

inline constexpr const char* fault_color = "#d11a2a";

/// Returns the approximate width of `text` when set in bold Helvetica or Arial.
double estimate_text_width(std::string_view text, double font_size);
/// Truncates `text` to `max_width` and appends an ellipsis if it was truncated.
std::string truncate_to_width(const std::string& text, double max_width, double font_size);

/// In these three functions, `attributes` is unescaped markup and must start with a space.
std::string render_svg_text(Point position, const std::string& text,
                            std::string_view attributes = "");
std::string render_svg_polyline(const std::vector<Point>& points, std::string_view color,
                                double stroke_width, std::string_view attributes = "");
std::string render_svg_rectangle(Point corner, double width, double height,
                                 std::string_view attributes);

/// Returns a standalone <svg> element. Text and axes use `currentColor`, so that an HTML page can
/// recolor them for dark mode.
std::string render_svg_element(double width, double height, double font_size,
                               const std::string& title, const std::string& body);

}  // namespace linkmeter
