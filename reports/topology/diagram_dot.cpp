#include <fmt/core.h>

#include "reports/document/labels.hpp"
#include "reports/topology/diagram.hpp"
#include "reports/topology/topology_labels.hpp"
#include "reports/topology/topology_report.hpp"
#include "topology/routes.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Builds a quoted DOT string. Graphviz interprets both backslashes and entities in a label.
std::string quote_dot_lines(std::vector<std::string> lines) {
    std::erase(lines, "");
    for (auto& line : lines) {
        std::string escaped;
        for (const char c : sanitize_text(line)) {
            escaped += c == '"' || c == '\\' ? "\\" : "";
            escaped += c == '&' ? "&amp;" : std::string(1, c);
        }
        line = escaped;
    }
    return '"' + join_strings(lines, "\\n") + '"';
}

std::string format_dot_node(const std::vector<std::string>& lines, BoxRole role) {
    return fmt::format("  {} [label={}, fillcolor=\"{}\"];\n", quote_dot_lines({lines.front()}),
                       quote_dot_lines(lines), get_fill_color(role));
}

std::string format_dot_edge(const Link& link, const Machine& machine) {
    const bool is_same_rank =
        link.kind == LinkKind::socket || (machine.find_gpu(link.endpoint_a) != nullptr &&
                                          machine.find_gpu(link.endpoint_b) != nullptr);
    const auto label =
        link.kind == LinkKind::memory
            ? quote_dot_lines({})
            : quote_dot_lines({describe_link(link),
                               link.peak_bandwidth ? format_link_peak(link) + " GB/s" : "",
                               link.port_bus_id.empty() ? "" : "port " + link.port_bus_id});
    return fmt::format("  {} -- {} [label={}, color=\"{}\", penwidth={:.1f}{}{}];\n",
                       quote_dot_lines({link.endpoint_a}), quote_dot_lines({link.endpoint_b}),
                       label, get_edge_color(link.kind), compute_edge_width(link.peak_bandwidth),
                       link.origin == LinkOrigin::inferred ? ", style=dashed" : "",
                       is_same_rank ? ", constraint=false" : "");
}

}  // namespace

std::string to_dot(const Run& run) {
    const auto& machine = run.machine;
    auto dot = fmt::format(
        "graph node_topology {{\n"
        "  graph [label={}, labelloc=t, fontname=Helvetica];\n"
        "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=11];\n"
        "  edge [fontname=Helvetica, fontsize=9];\n",
        quote_dot_lines({format_node_title(run), describe_inventory(machine)}));
    for (const auto& package : machine.packages) {
        dot += format_dot_node({package.id, package.model, describe_cores(package)}, BoxRole::cpu);
    }
    for (const auto& numa_node : machine.numa_nodes) {
        dot += format_dot_node({numa_node.id, describe_numa_memory(numa_node)}, BoxRole::memory);
    }
    for (const auto& switch_device : machine.switches) {
        dot += format_dot_node({switch_device.id, describe_switch_kind(switch_device.kind)},
                               BoxRole::switch_device);
    }
    for (const auto& gpu : machine.gpus) {
        dot += format_dot_node({gpu.id, gpu.name, gpu.bus_id}, BoxRole::gpu);
    }
    for (const auto* devices : {&machine.nics, &machine.drives}) {
        for (const auto& device : *devices) {
            dot += format_dot_node({device.id, device.name, device.bus_id}, BoxRole::device);
        }
    }
    for (const auto& link : machine.links) {
        dot += format_dot_edge(link, machine);
    }
    return dot + "}\n";
}

}  // namespace linkmeter
