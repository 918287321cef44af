#include <algorithm>

#include "reports/topology/diagram.hpp"

namespace linkmeter {
namespace {

constexpr double max_socket_row_width = 1250;

bool is_socket_edge(const DiagramEdge& edge) {
    return edge.links.front()->kind == LinkKind::socket;
}

void translate_rect(Rect& rect, Point offset) {
    rect.x += offset.x;
    rect.y += offset.y;
}

}  // namespace

void move_second_socket_below(Diagram& diagram) {
    std::vector<Rect> cpu_rects;
    for (const auto& box : diagram.boxes) {
        if (box.role == BoxRole::cpu) {
            cpu_rects.push_back(box.rect);
        }
    }
    if (diagram.width <= max_socket_row_width || cpu_rects.size() != 2) {
        return;
    }
    const double split_x = (cpu_rects[0].get_right() + cpu_rects[1].x) / 2;
    const auto crosses_split = [split_x](const DiagramEdge& edge) {
        return !is_socket_edge(edge) &&
               (edge.points.front().x < split_x) != (edge.points.back().x < split_x);
    };
    // Stacking requires each box to belong to one socket. The exception is the fabric bar (the
    // NVSwitch or mesh box below the GPUs), which is drawn once per socket. A PCI root whose socket
    // is unknown belongs to neither socket, and prevents stacking.
    const auto is_outside_both_sockets = [&](const Box& box) {
        const bool is_fabric_bar =
            box.role == BoxRole::switch_device && box.rect.get_bottom() >= diagram.height;
        return box.rect.x > cpu_rects[1].get_right() ||
               (box.rect.x < split_x && box.rect.get_right() > split_x && !is_fabric_bar);
    };
    if (std::ranges::any_of(diagram.edges, crosses_split) ||
        std::ranges::any_of(diagram.boxes, is_outside_both_sockets)) {
        return;
    }
    const double top =
        std::ranges::min(diagram.boxes, {}, [](const Box& box) { return box.rect.y; }).rect.y;
    const Point row_offset{cpu_rects[0].x - cpu_rects[1].x,
                           diagram.height - top + 2 * diagram_margin};
    const double socket_spacing = cpu_rects[1].x - cpu_rects[0].get_right();
    const double right_x =
        cpu_rects[0].x + std::max(cpu_rects[0].width, cpu_rects[1].width) + socket_spacing;

    std::vector<Box> duplicated_boxes;
    for (auto& box : diagram.boxes) {
        if (box.rect.x < split_x && box.rect.get_right() > split_x) {
            box.lines.back() += " (one component, shown in both rows)";
            auto& duplicated_box = duplicated_boxes.emplace_back(box);
            duplicated_box.rect.width = box.rect.get_right() - cpu_rects[1].x;
            duplicated_box.rect.x = cpu_rects[1].x;
            translate_rect(duplicated_box.rect, row_offset);
            box.rect.width = cpu_rects[0].get_right() - box.rect.x;
        } else if (box.rect.x > split_x) {
            translate_rect(box.rect, row_offset);
        }
    }
    diagram.boxes.insert(diagram.boxes.end(), duplicated_boxes.begin(), duplicated_boxes.end());
    for (auto& edge : diagram.edges) {
        if (is_socket_edge(edge)) {
            const auto start_point = edge.points.front();
            const double y = start_point.y + row_offset.y;
            edge.points = {start_point,
                           {right_x, start_point.y},
                           {right_x, y},
                           {cpu_rects[1].get_right() + row_offset.x, y}};
        } else if (edge.points.front().x > split_x) {
            for (auto& point : edge.points) {
                point = {point.x + row_offset.x, point.y + row_offset.y};
            }
            translate_rect(edge.label_rect, row_offset);
        }
    }
    diagram.width = right_x + diagram_margin;
    diagram.height += row_offset.y;
}

}  // namespace linkmeter
