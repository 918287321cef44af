#include "reports/node/measured_diagram.hpp"

#include <algorithm>
#include <map>

#include "reports/document/cells.hpp"
#include "reports/topology/topology_labels.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

bool is_memory_or_socket_link(const Link& link) {
    return link.kind == LinkKind::memory || link.kind == LinkKind::socket;
}

/// The highest bandwidth of any single transfer across each link, per direction.
class LinkBandwidthIndex {
public:
    LinkBandwidthIndex(const Run& run, const PathLimits& limits) {
        for (const auto& result : run.results) {
            if (!result.value || result.unit != Unit::gigabytes_per_second ||
                result.traffic_pattern != TrafficPattern::single) {
                continue;
            }
            if (result.probe == ProbeId::host_memory) {
                add_host_read(run.machine, result);
            } else if (result.probe != ProbeId::unified_memory &&
                       result.probe != ProbeId::network &&
                       (result.memory == MemoryKind::pinned ||
                        result.memory == MemoryKind::device)) {
                add_transfer(run.machine, result, limits);
            }
        }
    }

    /// Returns the minimum over the edge's links and directions, so that a fault is never hidden.
    [[nodiscard]] std::optional<double> find_bandwidth(const DiagramEdge& edge) const {
        std::optional<double> min_bandwidth;
        for (const auto& [link_direction, bandwidth] : max_bandwidths_) {
            if (std::ranges::count(edge.links, link_direction.first) > 0) {
                min_bandwidth = std::min(min_bandwidth.value_or(bandwidth), bandwidth);
            }
        }
        return min_bandwidth;
    }

private:
    void record_bandwidth(const Link* link, const std::string& entry_component_id,
                          double bandwidth) {
        auto& max_bandwidth = max_bandwidths_[{link, entry_component_id}];
        max_bandwidth = std::max(max_bandwidth, bandwidth);
    }

    /// A GPU cannot saturate a memory or inter-socket link, so those links use CPU reads only.
    void add_host_read(const Machine& machine, const Result& result) {
        const auto* memory_numa_node = machine.find_numa_node(result.source);
        const auto* cpu_numa_node = machine.find_numa_node(result.executor);
        if (result.metric != Metric::read || result.variant != variants::main_memory ||
            memory_numa_node == nullptr || cpu_numa_node == nullptr) {
            return;
        }
        const auto& other_endpoint_id = memory_numa_node->package_id == cpu_numa_node->package_id
                                            ? memory_numa_node->id
                                            : cpu_numa_node->package_id;
        for (const auto& link : machine.links) {
            if (is_memory_or_socket_link(link) && link.has_endpoint(memory_numa_node->package_id) &&
                link.has_endpoint(other_endpoint_id)) {
                record_bandwidth(&link, memory_numa_node->package_id, *result.value);
            }
        }
    }

    void add_transfer(const Machine& machine, const Result& result, const PathLimits& limits) {
        const auto route = limits.get_route(result);
        // Skip a result whose links are uncertain: a route through other GPUs is only inferred, and
        // a bandwidth above the theoretical peak means that the data took a different route.
        if (route.links.empty() || exceeds_peak(*result.value, limits.get_limit(result)) ||
            std::any_of(route.component_ids.begin() + 1, route.component_ids.end() - 1,
                        [&](const std::string& component_id) {
                            return machine.find_gpu(component_id) != nullptr;
                        })) {
            return;
        }
        for (std::size_t i = 0; i < route.links.size(); ++i) {
            if (!is_memory_or_socket_link(*route.links[i])) {
                record_bandwidth(route.links[i], route.component_ids[i], *result.value);
            }
        }
    }

    /// The key is the link and the id of the component at which the data enters the link.
    std::map<std::pair<const Link*, std::string>, double> max_bandwidths_;
};

void set_bandwidth_label(DiagramEdge& edge, std::optional<double> bandwidth) {
    const auto& link = *edge.links.front();
    std::erase(edge.label_lines, "");
    if (link.kind == LinkKind::pcie && link.is_degraded() && link.loaded_mode.is_known()) {
        edge.label_lines.front() = describe_link(link.kind, link.loaded_mode);
    }
    // Remove the last label line, which is the bare theoretical peak and could be mistaken for a
    // measurement. A U-shaped edge between two GPUs has this line even if the peak is unknown.
    if (link.peak_bandwidth || edge.points.size() > 2) {
        edge.label_lines.pop_back();
    }
    if (bandwidth) {
        edge.label_lines.push_back(format_value(*bandwidth) + (link.peak_bandwidth
                                                                   ? " of " + format_link_peak(link)
                                                                   : " GB/s"));
    } else if (link.peak_bandwidth) {
        edge.label_lines.push_back("peak " + format_link_peak(link));
    }
    edge.has_measured_label = bandwidth.has_value();
}

}  // namespace

Diagram build_measured_diagram(const Run& run, const std::vector<std::string>& faulty_component_ids,
                               const PathLimits& limits) {
    auto diagram = build_diagram(run);
    const LinkBandwidthIndex link_bandwidths(run, limits);
    for (auto& edge : diagram.edges) {
        set_bandwidth_label(edge, link_bandwidths.find_bandwidth(edge));
    }
    for (auto& box : diagram.boxes) {
        box.is_faulty |= std::ranges::find_first_of(box.component_ids, faulty_component_ids) !=
                         box.component_ids.end();
    }
    move_second_socket_below(diagram);
    return diagram;
}

}  // namespace linkmeter
