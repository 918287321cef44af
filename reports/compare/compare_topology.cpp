#include <algorithm>

#include "reports/compare/compare_report.hpp"
#include "reports/document/labels.hpp"
#include "reports/topology/diagram.hpp"
#include "reports/topology/link_queries.hpp"
#include "reports/topology/topology_labels.hpp"
#include "topology/routes.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Links of the same type from one component.
struct LinkGroup {
    std::string source_id;
    std::string link_label;
    std::vector<std::string> destination_ids;
};

void add_grouped_link(std::vector<LinkGroup>& link_groups, const std::string& source_id,
                      const Link& link, const std::string& destination_id) {
    const auto link_label = describe_link(link) +
                            (link.peak_bandwidth ? ", " + format_link_peak(link) + " GB/s" : "") +
                            (link.is_degraded() ? ", degraded" : "");
    const auto found = std::ranges::find_if(link_groups, [&](const LinkGroup& link_group) {
        return link_group.source_id == source_id && link_group.link_label == link_label;
    });
    (found != link_groups.end() ? *found
                                : link_groups.emplace_back(LinkGroup{source_id, link_label}))
        .destination_ids.push_back(destination_id);
}

/// Lists each CPU-to-GPU route by its degraded or slowest link, and the CPU-to-CPU and GPU-to-GPU
/// links.
std::vector<LinkGroup> group_links(const Machine& machine) {
    std::vector<LinkGroup> link_groups;
    for (const auto& gpu : machine.gpus) {
        const auto* local_numa_node =
            gpu.numa_node_ids.empty() ? nullptr : machine.find_numa_node(gpu.numa_node_ids.front());
        const auto route = local_numa_node != nullptr
                               ? find_route(machine, local_numa_node->package_id, gpu.id)
                               : std::nullopt;
        if (route && !route->links.empty()) {
            const auto degraded_link = std::ranges::find_if(route->links, &Link::is_degraded);
            add_grouped_link(link_groups, local_numa_node->package_id,
                             degraded_link != route->links.end() ? **degraded_link
                             : route->bottleneck != nullptr      ? *route->bottleneck
                                                                 : *route->links.back(),
                             gpu.id);
        }
    }
    for (const auto& link : machine.links) {
        const bool is_from_cpu = machine.find_package(link.endpoint_a) != nullptr;
        if (machine.find_switch(link.endpoint_b) != nullptr && is_gpu_link(link)) {
            add_grouped_link(link_groups, link.endpoint_b, link, link.endpoint_a);
        } else if (link.kind == LinkKind::socket || (is_gpu_link(link) && !is_from_cpu)) {
            add_grouped_link(link_groups, link.endpoint_a, link, link.endpoint_b);
        }
    }
    std::ranges::stable_sort(link_groups, {}, [](const LinkGroup& link_group) {
        return make_id_sort_key(link_group.source_id);
    });
    return link_groups;
}

Table build_link_group_table(const Machine& machine) {
    const auto link_groups = group_links(machine);
    std::size_t max_label_width = 0;
    for (const auto& link_group : link_groups) {
        max_label_width = std::max(max_label_width, link_group.link_label.size());
    }
    auto table = make_key_value_table(3);
    for (const auto& [source_id, link_label, destination_ids] : link_groups) {
        auto line = "── " + link_label + " ──";
        for (auto width = link_label.size(); width < max_label_width; ++width) {
            line += "─";
        }
        table.rows.push_back({source_id, line, format_id_range(destination_ids)});
    }
    return table;
}

/// Removes the details from `diagram` that no publication states.
void remove_unpublished_details(Diagram& diagram, const Machine& machine) {
    diagram.subtitle =
        "Schematic: components are distributed evenly over the sockets. PCIe switches, NICs and "
        "drives are omitted.";
    for (auto& box : diagram.boxes) {
        const auto* cpu = machine.find_package(box.component_ids.front());
        if (cpu != nullptr && cpu->core_count == 0 && cpu->cpus.empty()) {
            box.lines.front() = cpu->id;
        }
        if (box.role == BoxRole::memory && machine.numa_nodes.size() == machine.packages.size()) {
            box.lines = {"memory", box.lines.back()};
        }
    }
}

}  // namespace

Section build_node_topology_section(const NodeDescription& node, const std::string& node_label,
                                    DiagramStyle diagram_style) {
    const auto& machine = node.run.machine;
    if (diagram_style == DiagramStyle::text) {
        return {.title = node_label, .table = build_link_group_table(machine)};
    }
    if (machine.links.empty()) {
        return {};
    }
    auto diagram = build_diagram(node.run);
    diagram.title = node_label;
    if (node.origin == DataOrigin::published) {
        remove_unpublished_details(diagram, machine);
    }
    return {.figures = {SvgImage{.svg = to_svg(diagram)}}};
}

}  // namespace linkmeter
