#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "reports/charts/svg.hpp"
#include "reports/topology/diagram.hpp"
#include "topology/routes.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr double diagram_font_size = 11;

/// Draws the lines vertically centered in `rect`.
std::string draw_text_lines(Rect rect, std::vector<std::string> lines, bool is_centered,
                            bool has_title, bool has_measured_last_line = false) {
    std::erase(lines, "");
    std::string svg;
    double y = rect.y + (rect.height - static_cast<double>(lines.size()) * diagram_line_height) / 2;
    for (const auto& line : lines) {
        std::string attributes = is_centered ? R"( text-anchor="middle")" : "";
        attributes +=
            (has_title && svg.empty()) || (has_measured_last_line && &line == &lines.back())
                ? R"( font-weight="bold")"
                : "";
        svg += render_svg_text({is_centered ? rect.get_center_x() : rect.x, y + diagram_font_size},
                               truncate_to_width(line, rect.width, diagram_font_size), attributes);
        y += diagram_line_height;
    }
    return svg;
}

std::string draw_diagram_edge(const DiagramEdge& edge) {
    const auto& link = *edge.links.front();
    const double stroke_width = compute_edge_width(link.peak_bandwidth);
    // A white outline shows that crossing edges are not connected.
    auto svg =
        edge.points.size() > 2 ? render_svg_polyline(edge.points, "#fff", stroke_width + 4) : "";
    svg += render_svg_polyline(
        edge.points, edge.is_faulty ? fault_color : get_edge_color(link.kind), stroke_width,
        link.origin == LinkOrigin::inferred ? R"( stroke-dasharray="7 3")" : "");
    auto label = edge.label_lines;
    if (edge.is_faulty) {
        label.resize(std::max<std::size_t>(label.size(), 1));
        label.front().insert(0, "! ");
    }
    return svg + draw_text_lines(edge.label_rect, label, edge.is_label_centered, edge.is_faulty,
                                 edge.has_measured_label);
}

std::string draw_diagram_box(const Box& box) {
    constexpr double padding = 3;
    auto lines = box.lines;
    if (box.is_faulty && !lines.empty()) {
        lines.front().insert(0, "! ");
    }
    const auto& [x, y, width, height] = box.rect;
    return render_svg_rectangle(
               {x, y}, width, height,
               fmt::format(R"( rx="5" fill="{}" stroke="{}" stroke-width="{}")",
                           get_fill_color(box.role), box.is_faulty ? fault_color : "#5b6675",
                           box.is_faulty ? 3 : 1)) +
           draw_text_lines({x + padding, y, width - 2 * padding, height}, lines, true, true);
}

std::vector<std::string> build_diagram_notes(const Diagram& diagram) {
    const auto& edges = diagram.edges;
    const bool has_inferred_link = std::ranges::any_of(edges, [](const DiagramEdge& edge) {
        return edge.links.front()->origin == LinkOrigin::inferred;
    });
    const bool has_fault = std::ranges::any_of(diagram.boxes, &Box::is_faulty) ||
                           std::ranges::any_of(edges, &DiagramEdge::is_faulty);
    std::vector<std::string> lines{"Line width and labels: peak GB/s per direction, where known."};
    if (std::ranges::any_of(edges, &DiagramEdge::has_measured_label)) {
        lines = {"Bold: highest measured GB/s on a link, in its slower direction.",
                 "Line width and the value after \"of\": peak GB/s, where known."};
    }
    lines.push_back(
        trim_whitespace(fmt::format("{}{}", has_inferred_link ? "Dashed and ~: inferred link." : "",
                                    has_fault ? " ! marks a fault." : "")));
    std::erase(lines, "");
    return lines;
}

std::string draw_diagram_legend(const Diagram& diagram, double y) {
    constexpr double sample_length = 22;
    std::set<LinkKind> kinds;
    for (const auto& edge : diagram.edges) {
        kinds.insert(edge.links.front()->kind);
    }
    std::string svg;
    double x = diagram_margin;
    for (const auto kind : kinds) {
        const auto name = describe_link(kind, {});
        svg +=
            render_svg_polyline({{x, y - 4}, {x + sample_length, y - 4}}, get_edge_color(kind), 3);
        svg += render_svg_text({x + sample_length + 5, y}, name);
        x += sample_length + 20 + estimate_text_width(name, diagram_font_size);
    }
    return svg;
}

}  // namespace

const char* get_fill_color(BoxRole role) {
    constexpr std::array colors{"#cfe0f5", "#fdeec2", "#e7e9ed", "#d3ecd0", "#ebdff3"};
    return colors.at(static_cast<std::size_t>(role));
}

const char* get_edge_color(LinkKind kind) {
    constexpr std::array colors{"#5b6675", "#2e8b3d", "#0f8b8d", "#c8651b", "#2f66b3", "#b8901c"};
    return colors.at(static_cast<std::size_t>(kind));
}

double compute_edge_width(std::optional<double> peak) {
    return std::clamp(0.5 * std::sqrt(std::max(peak.value_or(0), 0.0)), 1.0, 13.0);
}

std::string to_svg(const Diagram& diagram) {
    const auto notes = build_diagram_notes(diagram);
    const double legend_y = diagram.height + 35;
    const double notes_height = diagram_line_height * static_cast<double>(notes.size());
    // The diagram of a small node is widened to fit a long subtitle.
    constexpr double max_subtitle_width = 720;
    const double content_width = std::max(
        diagram.width - 2 * diagram_margin,
        std::min(estimate_text_width(diagram.subtitle, diagram_font_size), max_subtitle_width));
    // An explicit white background keeps the diagram legible on any page.
    auto body =
        "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n" +
        render_svg_text({diagram_margin, 28}, truncate_to_width(diagram.title, content_width, 16),
                        R"( font-size="16" font-weight="bold")") +
        render_svg_text({diagram_margin, 46},
                        truncate_to_width(diagram.subtitle, content_width, diagram_font_size));
    for (const auto& edge : diagram.edges) {
        body += draw_diagram_edge(edge);
    }
    for (const auto& box : diagram.boxes) {
        body += draw_diagram_box(box);
    }
    body += draw_diagram_legend(diagram, legend_y) +
            draw_text_lines({diagram_margin, legend_y + 7, content_width, notes_height}, notes,
                            false, false);
    return render_svg_element(content_width + 2 * diagram_margin,
                              legend_y + notes_height + diagram_margin, diagram_font_size,
                              diagram.title + ": " + diagram.subtitle, body);
}

}  // namespace linkmeter
