#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "reports/topology/diagram_layout.hpp"
#include "reports/topology/link_queries.hpp"
#include "reports/topology/topology_labels.hpp"

namespace linkmeter {
namespace {

using LinkList = std::vector<const Link*>;
using RectsByGpu = std::map<std::string, Rect>;

constexpr double fabric_bar_height = 28;
constexpr double bracket_level_height = 30;
/// Edges attach to the bottom of a GPU box within this width, which keeps the space between GPUs
/// free for labels.
constexpr double anchor_zone_width = 48;
constexpr double bracket_label_width = 64;

/// A U-shaped edge between two GPUs. Its horizontal part is `level` + 1 steps below the GPU boxes.
struct BracketEdge {
    const Link* link;
    std::string left_gpu_id;
    std::string right_gpu_id;
    Point left_point;
    Point right_point;
    int level = 0;
};

/// Assigns each bracket the topmost level at which it overlaps no other bracket.
void assign_bracket_levels(std::vector<BracketEdge>& brackets) {
    std::ranges::sort(brackets, {}, [](const BracketEdge& bracket) {
        return std::pair(bracket.right_point.x - bracket.left_point.x, bracket.link);
    });
    for (auto current = brackets.begin(); current != brackets.end(); ++current) {
        while (std::any_of(brackets.begin(), current, [&](const BracketEdge& previous) {
            return previous.level == current->level &&
                   previous.left_point.x < current->right_point.x &&
                   current->left_point.x < previous.right_point.x;
        })) {
            ++current->level;
        }
    }
}

/// Distributes the points at which brackets attach to the box of `gpu_id`. Brackets on upper levels
/// attach outermost, so that the GPU's brackets do not cross each other. `should_keep_center_free`
/// leaves the center of the box for the vertical edge to a fabric bar.
void distribute_anchor_points(std::vector<BracketEdge>& brackets, const std::string& gpu_id,
                              bool should_keep_center_free) {
    std::vector<std::pair<double, Point*>> anchor_points;
    for (auto& bracket : brackets) {
        if (bracket.right_gpu_id == gpu_id) {
            anchor_points.emplace_back(-1.0 / (bracket.level + 1), &bracket.right_point);
        } else if (bracket.left_gpu_id == gpu_id) {
            anchor_points.emplace_back(1.0 / (bracket.level + 1), &bracket.left_point);
        }
    }
    std::ranges::sort(anchor_points);
    const auto anchor_count = static_cast<double>(anchor_points.size());
    const double step = std::min(16.0, anchor_zone_width / std::max(anchor_count - 1, 1.0));
    double offset = -step * (anchor_count - 1) / 2;
    for (auto& [sort_key, anchor_point] : anchor_points) {
        anchor_point->x +=
            should_keep_center_free && offset == 0 ? std::copysign(step, sort_key) : offset;
        offset += step;
    }
}

void add_bracket_edges(Diagram& diagram, const LinkList& links, const RectsByGpu& gpu_rects,
                       bool has_fabric_bar) {
    std::vector<BracketEdge> brackets;
    for (const auto* link : links) {
        const bool is_left_to_right =
            gpu_rects.at(link->endpoint_a).x < gpu_rects.at(link->endpoint_b).x;
        const auto& left_gpu_id = is_left_to_right ? link->endpoint_a : link->endpoint_b;
        const auto& right_gpu_id = link->get_other_endpoint(left_gpu_id);
        brackets.push_back({.link = link,
                            .left_gpu_id = left_gpu_id,
                            .right_gpu_id = right_gpu_id,
                            .left_point = {gpu_rects.at(left_gpu_id).get_center_x(),
                                           gpu_rects.at(left_gpu_id).get_bottom()},
                            .right_point = {gpu_rects.at(right_gpu_id).get_center_x(),
                                            gpu_rects.at(right_gpu_id).get_bottom()}});
    }
    assign_bracket_levels(brackets);
    for (const auto& [gpu_id, rect] : gpu_rects) {
        distribute_anchor_points(brackets, gpu_id, has_fabric_bar);
    }
    for (const auto& [link, left_gpu_id, right_gpu_id, left_point, right_point, level] : brackets) {
        const double y = left_point.y + (level + 1) * bracket_level_height;
        const double label_x = gpu_rects.at(left_gpu_id).get_center_x() + anchor_zone_width / 2 + 8;
        const auto lane_label =
            link->max_mode.lane_count > 0 ? fmt::format("x{}: ", link->max_mode.lane_count) : "";
        diagram.edges.push_back(
            {.links = {link},
             .points = {left_point, {left_point.x, y}, {right_point.x, y}, right_point},
             .label_lines = {lane_label + format_link_peak(*link)},
             .label_rect = {label_x, y - diagram_line_height - 7, bracket_label_width,
                            diagram_line_height},
             .is_label_centered = true});
        diagram.height = std::max(diagram.height, y);
    }
}

/// Adds a fabric bar: a wide box below the GPUs that a switch or a full mesh connects, with one
/// vertical edge from each GPU.
void add_fabric_bar(Diagram& diagram, Box box, const std::map<std::string, LinkList>& links_by_gpu,
                    const RectsByGpu& gpu_rects, double top) {
    double left = diagram.width;
    double right = 0;
    for (const auto& [gpu_id, links] : links_by_gpu) {
        const auto& rect = gpu_rects.at(gpu_id);
        left = std::min(left, rect.x);
        right = std::max(right, rect.get_right());
        diagram.edges.push_back(
            make_vertical_edge(links, {rect.get_center_x(), rect.get_bottom()}, top));
    }
    box.role = BoxRole::switch_device;
    box.rect = {left, top, right - left, fabric_bar_height};
    diagram.height = std::max(diagram.height, box.rect.get_bottom());
    diagram.boxes.push_back(std::move(box));
}

/// Returns true if more than four GPUs are fully connected by identical links. Such a mesh (28
/// edges for eight GPUs) is more readable as one fabric bar.
bool is_large_uniform_mesh(const LinkList& links, std::size_t gpu_count) {
    constexpr std::size_t max_drawn_gpu_count = 4;
    return gpu_count > max_drawn_gpu_count && links.size() == gpu_count * (gpu_count - 1) / 2 &&
           std::ranges::all_of(links, [&](const Link* link) {
               return link->peak_bandwidth == links.front()->peak_bandwidth &&
                      link->origin == links.front()->origin;
           });
}

}  // namespace

void add_gpu_edges(Diagram& diagram, const Machine& machine) {
    RectsByGpu gpu_rects;
    for (const auto& box : diagram.boxes) {
        if (box.role == BoxRole::gpu) {
            gpu_rects[box.component_ids.front()] = box.rect;
        }
    }
    LinkList direct_links;
    std::map<std::string, LinkList> direct_links_by_gpu;
    std::map<std::string, std::map<std::string, LinkList>> links_by_switch;
    for (const auto& link : machine.links) {
        if (!is_gpu_link(link)) {
            continue;
        }
        const auto& gpu_id =
            gpu_rects.contains(link.endpoint_a) ? link.endpoint_a : link.endpoint_b;
        const auto& peer_id = link.get_other_endpoint(gpu_id);
        if (gpu_rects.contains(gpu_id) && gpu_rects.contains(peer_id)) {
            direct_links.push_back(&link);
            direct_links_by_gpu[gpu_id].push_back(&link);
            direct_links_by_gpu[peer_id].push_back(&link);
        } else if (gpu_rects.contains(gpu_id) && machine.find_switch(peer_id) != nullptr) {
            links_by_switch[peer_id][gpu_id].push_back(&link);
        }
    }
    if (is_large_uniform_mesh(direct_links, direct_links_by_gpu.size())) {
        add_fabric_bar(diagram, {.lines = {"full mesh: one such link per GPU pair"}},
                       direct_links_by_gpu, gpu_rects, diagram.height + diagram_row_gap);
    } else {
        add_bracket_edges(diagram, direct_links, gpu_rects, !links_by_switch.empty());
    }
    const double top = diagram.height + diagram_row_gap;
    for (const auto& [switch_id, links] : links_by_switch) {
        add_fabric_bar(diagram,
                       {.component_ids = {switch_id},
                        .lines = {describe_switch_kind(machine.find_switch(switch_id)->kind)}},
                       links, gpu_rects, top);
    }
}

}  // namespace linkmeter
