#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"
#include "reports/document/figure.hpp"

// A topology diagram is laid out and then rendered. In between, a report may change labels and
// mark faults.

namespace linkmeter {

struct Rect {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;

    [[nodiscard]] double get_right() const { return x + width; }
    [[nodiscard]] double get_bottom() const { return y + height; }
    [[nodiscard]] double get_center_x() const { return x + width / 2; }
};

enum class BoxRole : std::uint8_t { cpu, memory, switch_device, gpu, device };

struct Box {
    std::vector<std::string> component_ids;
    BoxRole role = BoxRole::device;
    std::vector<std::string> lines;  ///< the first line is the title
    Rect rect;
    bool is_faulty = false;
};

struct DiagramEdge {
    /// The links that this edge represents. They point into the Machine. The first link determines
    /// the edge's color and width.
    std::vector<const Link*> links;
    std::vector<Point> points;
    std::vector<std::string> label_lines;
    /// The area reserved for the label. Longer text is truncated.
    Rect label_rect;
    bool is_label_centered = false;
    /// True if the last of `label_lines` is a measured bandwidth.
    bool has_measured_label = false;
    bool is_faulty = false;
};

struct Diagram {
    std::string title;
    std::string subtitle;
    double width = 0;
    double height = 0;  ///< excludes the legend, which the renderer adds below
    std::vector<Box> boxes;
    std::vector<DiagramEdge> edges;
};

inline constexpr double diagram_margin = 20;
inline constexpr double diagram_line_height = 14;

/// Lays out rows from top to bottom: memory, CPUs, switches, GPUs, GPU links. Each CPU and switch
/// box is as wide as its subtree, so tree edges never cross.
Diagram build_diagram(const Run& run);

/// Moves the second socket below the first if the diagram is too wide for a page and no GPU link
/// connects the two halves.
void move_second_socket_below(Diagram& diagram);

/// Renders an <svg> element, usable as a standalone file or inside HTML.
std::string to_svg(const Diagram& diagram);

const char* get_fill_color(BoxRole role);
const char* get_edge_color(LinkKind kind);
/// Returns the line width in pixels, from 1 to 13. The width is proportional to the square root of
/// `peak`, because theoretical peaks range from 0.25 to 900 GB/s.
double compute_edge_width(std::optional<double> peak);

}  // namespace linkmeter
