#include "reports/charts/svg.hpp"

#include <fmt/core.h>

#include "reports/charts/markup.hpp"

namespace linkmeter {
namespace {

/// Returns the width of `character` in em, that is, as a multiple of the font size. The width of a
/// multi-byte UTF-8 character is attributed to its first byte.
double estimate_glyph_width_em(char character) {
    const auto is_one_of = [character](std::string_view characters) {
        return characters.find(character) != std::string_view::npos;
    };
    const auto byte = static_cast<unsigned char>(character);
    if (byte >= 0x80) {
        return byte >= 0xF0 ? 1.3 : byte >= 0xE0 ? 1 : byte >= 0xC0 ? 0.8 : 0;
    }
    if (is_one_of(" !'(),-./:;I[]fijlt|")) {
        return 0.34;
    }
    if (is_one_of("%@MWmw")) {
        return 0.98;
    }
    if (is_one_of("0123456789cksvxyz")) {
        return 0.56;
    }
    return (character >= 'A' && character <= 'Z' && !is_one_of("FLTZ")) || character == '&' ? 0.74
                                                                                            : 0.61;
}

}  // namespace

double estimate_text_width(std::string_view text, double font_size) {
    double width = 0;
    for (const char character : text) {
        width += estimate_glyph_width_em(character) * font_size;
    }
    return width;
}

std::string truncate_to_width(const std::string& text, double max_width, double font_size) {
    if (estimate_text_width(text, font_size) <= max_width + 0.01) {
        return text;
    }
    std::size_t end_index = 0;
    for (double used_width = font_size; end_index < text.size(); ++end_index) {
        used_width += estimate_glyph_width_em(text[end_index]) * font_size;
        if (used_width > max_width) {
            break;
        }
    }
    return text.substr(0, end_index) + "…";
}

std::string render_svg_text(Point position, const std::string& text, std::string_view attributes) {
    return text.empty() ? text
                        : fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}>{}</text>\n", position.x,
                                      position.y, attributes, escape_markup(text));
}

std::string render_svg_polyline(const std::vector<Point>& points, std::string_view color,
                                double stroke_width, std::string_view attributes) {
    std::string coordinates;
    for (const auto& point : points) {
        coordinates +=
            fmt::format("{}{:.1f},{:.1f}", coordinates.empty() ? "" : " ", point.x, point.y);
    }
    return fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="{:.1f}"{}/>)"
                       "\n",
                       coordinates, color, stroke_width, attributes);
}

std::string render_svg_rectangle(Point corner, double width, double height,
                                 std::string_view attributes) {
    return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"{}/>)"
                       "\n",
                       corner.x, corner.y, width, height, attributes);
}

std::string render_svg_element(double width, double height, double font_size,
                               const std::string& title, const std::string& body) {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" )"
        R"(height="{1:.0f}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="{2}" )"
        R"(color="#1c2430" fill="currentColor">)"
        "\n<title>{3}</title>\n{4}</svg>\n",
        width, height, font_size, escape_markup(title), body);
}

}  // namespace linkmeter
