#include "reports/topology/diagram_layout.hpp"

#include <algorithm>
#include <span>

#include "reports/document/labels.hpp"
#include "reports/topology/topology_labels.hpp"
#include "topology/routes.hpp"

namespace linkmeter {
namespace {

constexpr double box_gap = 12;
constexpr double socket_gap = 84;
constexpr double edge_label_width = 88;
constexpr double top_row_y = 64;
constexpr double top_row_height = 54;
constexpr double cpu_box_height = 46;
constexpr double switch_box_height = 24;
constexpr double device_box_height = 42;

double get_min_box_width(BoxRole role) {
    return role == BoxRole::cpu ? 280 : role == BoxRole::gpu ? 116 : 92;
}

double compute_tree_width(const BoxTree& tree);

double compute_tree_width(std::span<const BoxTree> row) {
    double width = -box_gap;
    for (const auto& tree : row) {
        width += compute_tree_width(tree) + box_gap;
    }
    return width;
}

double compute_tree_width(const BoxTree& tree) {
    const bool is_root = tree.parent_links.empty();
    return std::max({get_min_box_width(is_root ? BoxRole::cpu : tree.box.role),
                     compute_tree_width(tree.children_above),
                     compute_tree_width(tree.children_below)});
}

int count_switch_rows(const BoxTree& tree) {
    int row_count = 0;
    for (const auto& child : tree.children_below) {
        if (child.box.role == BoxRole::switch_device) {
            row_count = std::max(row_count, 1 + count_switch_rows(child));
        }
    }
    return row_count;
}

class DiagramLayout {
public:
    DiagramLayout(Diagram& diagram, const Machine& machine)
        : diagram_(&diagram), machine_(&machine) {}

    void layout_trees(const std::vector<BoxTree>& roots) {
        const auto package_trees = std::span(roots).first(machine_->packages.size());
        // In many virtual machines all devices are under one PCI root that is local to all sockets.
        const bool has_shared_root =
            roots.size() == package_trees.size() + 1 && !package_trees.empty() &&
            std::ranges::all_of(package_trees, &std::vector<BoxTree>::empty,
                                &BoxTree::children_below);
        const double cpu_row_y = top_row_y + top_row_height + diagram_row_gap;
        const double root_row_y =
            cpu_row_y + (has_shared_root ? cpu_box_height + diagram_row_gap : 0);
        for (const auto& root : roots) {
            leaf_row_y_ = std::max(
                leaf_row_y_, root_row_y + cpu_box_height + diagram_row_gap +
                                 count_switch_rows(root) * (switch_box_height + diagram_row_gap));
            update_gpu_height(root);
        }
        const auto package_count = static_cast<double>(package_trees.size());
        const double min_socket_width =
            has_shared_root
                ? (compute_tree_width(roots.back()) + socket_gap) / package_count - socket_gap
                : 0;
        std::vector<Rect> socket_rects;
        double x = diagram_margin;
        for (const auto& root : has_shared_root ? package_trees : std::span(roots)) {
            socket_rects.push_back({x, cpu_row_y,
                                    std::max(compute_tree_width(root), min_socket_width),
                                    cpu_box_height});
            add_tree(root, socket_rects.back());
            x = socket_rects.back().get_right() + socket_gap;
        }
        for (std::size_t i = 1; i < package_trees.size(); ++i) {
            add_socket_edge(package_trees[i - 1], socket_rects[i - 1], package_trees[i],
                            socket_rects[i]);
        }
        if (has_shared_root) {
            add_tree(roots.back(),
                     {diagram_margin, root_row_y, x - socket_gap - diagram_margin, cpu_box_height});
            for (std::size_t i = 0; i < package_trees.size(); ++i) {
                if (const auto* link = find_link_between(package_trees[i], roots.back())) {
                    diagram_->edges.push_back(make_vertical_edge(
                        {link}, {socket_rects[i].get_center_x(), socket_rects[i].get_bottom()},
                        root_row_y));
                }
            }
        }
    }

private:
    void update_gpu_height(const BoxTree& tree) {
        if (tree.box.role == BoxRole::gpu) {
            const auto line_count = static_cast<double>(tree.box.lines.size());
            gpu_height_ = std::max(gpu_height_, (line_count + 1) * diagram_line_height);
        }
        for (const auto& child : tree.children_below) {
            update_gpu_height(child);
        }
    }

    [[nodiscard]] const Link* find_link_between(const BoxTree& first_tree,
                                                const BoxTree& second_tree) const {
        const auto found = std::ranges::find_if(machine_->links, [&](const Link& link) {
            return link.has_endpoint(first_tree.box.component_ids.front()) &&
                   link.has_endpoint(second_tree.box.component_ids.front());
        });
        return found == machine_->links.end() ? nullptr : &*found;
    }

    void add_socket_edge(const BoxTree& left_tree, Rect left_rect, const BoxTree& right_tree,
                         Rect right_rect) {
        const auto* link = find_link_between(left_tree, right_tree);
        if (link == nullptr) {
            return;
        }
        const double y = left_rect.get_bottom() - box_gap;
        diagram_->edges.push_back(
            {.links = {link},
             .points = {{left_rect.get_right(), y}, {right_rect.x, y}},
             .label_lines = {describe_link(*link),
                             link->peak_bandwidth ? format_link_peak(*link) + " GB/s" : ""},
             .label_rect = {left_rect.get_right() + 4, left_rect.y, socket_gap - 8,
                            2 * diagram_line_height},
             .is_label_centered = true});
    }

    void add_tree(const BoxTree& tree, Rect rect) {
        diagram_->boxes.push_back(tree.box);
        diagram_->boxes.back().rect = rect;
        diagram_->height = std::max(diagram_->height, rect.get_bottom());
        // The last edge's label extends past the right side of the box.
        diagram_->width =
            std::max(diagram_->width, rect.get_right() + edge_label_width / 2 + diagram_margin);
        add_row(tree.children_above, rect, true);
        add_row(tree.children_below, rect, false);
    }

    /// Distributes the row evenly across the width of `parent`.
    void add_row(const std::vector<BoxTree>& row, Rect parent, bool is_above) {
        const double spacing =
            (parent.width - compute_tree_width(row)) / static_cast<double>(row.size() + 1);
        double x = parent.x + spacing;
        for (const auto& child : row) {
            Rect rect{x, leaf_row_y_, compute_tree_width(child), device_box_height};
            if (is_above) {
                rect.y = top_row_y;
                rect.height = top_row_height;
            } else if (child.box.role == BoxRole::switch_device) {
                rect.y = parent.get_bottom() + diagram_row_gap;
                rect.height = switch_box_height;
            } else if (child.box.role == BoxRole::gpu) {
                rect.height = gpu_height_;
            }
            diagram_->edges.push_back(make_vertical_edge(
                child.parent_links, {rect.get_center_x(), (is_above ? rect : parent).get_bottom()},
                (is_above ? parent : rect).y));
            add_tree(child, rect);
            x = rect.get_right() + box_gap + spacing;
        }
    }

    Diagram* diagram_;
    const Machine* machine_;
    double leaf_row_y_ = 0;
    double gpu_height_ = 0;
};

}  // namespace

DiagramEdge make_vertical_edge(std::vector<const Link*> links, Point top, double bottom) {
    constexpr double clearance = 9;
    const auto& link = *links.front();
    DiagramEdge edge{.points = {top, {top.x, bottom}},
                     .label_rect = {top.x + clearance, bottom - diagram_row_gap + clearance,
                                    edge_label_width, 2 * diagram_line_height},
                     .is_faulty = std::ranges::any_of(links, &Link::is_degraded)};
    if (link.kind != LinkKind::memory) {
        auto link_name = describe_link(link);
        if (link.kind == LinkKind::xgmi) {
            link_name.replace(0, describe_link(LinkKind::xgmi, {}).size(), "Inf. Fabric");
        }
        edge.label_lines.push_back(link_name);
    }
    if (link.peak_bandwidth) {
        const bool has_mixed_peaks = link.peak_bandwidth != links.back()->peak_bandwidth;
        edge.label_lines.push_back((has_mixed_peaks ? "≤ " : "") + format_link_peak(link) +
                                   " GB/s");
    }
    edge.links = std::move(links);
    return edge;
}

Diagram build_diagram(const Run& run) {
    constexpr double min_diagram_width = 490;  // for the subtitle and the legend
    Diagram diagram{.title = format_node_title(run),
                    .subtitle = describe_inventory(run.machine),
                    .width = min_diagram_width,
                    .height = top_row_y};
    DiagramLayout(diagram, run.machine).layout_trees(build_box_trees(run.machine));
    add_gpu_edges(diagram, run.machine);
    return diagram;
}

}  // namespace linkmeter
