#include "topology/routes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <queue>

namespace linkmeter {
namespace {

/// Compared lexicographically: the best route crosses the fewest CPU packages, then the fewest PCIe
/// links, then the fewest links, and then has the highest peak bandwidth.
struct RouteCost {
    int package_count = 0;
    int pcie_link_count = 0;
    int link_count = 0;
    double negated_peak_bandwidth = -std::numeric_limits<double>::infinity();

    auto operator<=>(const RouteCost&) const = default;
};

struct RouteCandidate {
    RouteCost cost;
    std::string_view component_id;
    const Link* incoming_link = nullptr;
};

bool is_gpu_xgmi_link(const Machine& machine, const Link& link) {
    return link.kind == LinkKind::xgmi && machine.find_gpu(link.endpoint_a) != nullptr &&
           machine.find_gpu(link.endpoint_b) != nullptr;
}

/// Packages and switches forward all traffic. A GPU forwards traffic for its own memory. AMD GPUs
/// also forward xGMI traffic between other GPUs; NVIDIA GPUs do not.
bool can_forward(const Machine& machine, std::string_view component_id, const Link& incoming_link,
                 const Link& outgoing_link) {
    if (machine.find_gpu(component_id) != nullptr) {
        return incoming_link.kind == LinkKind::memory || outgoing_link.kind == LinkKind::memory ||
               (is_gpu_xgmi_link(machine, incoming_link) &&
                is_gpu_xgmi_link(machine, outgoing_link));
    }
    return machine.find_numa_node(component_id) == nullptr &&
           machine.find_nic_or_drive(component_id) == nullptr;
}

/// Runs Dijkstra's algorithm from `source_id` until it reaches `destination_id`. Returns, for each
/// visited component, the last link of the best route to that component.
std::map<std::string_view, const Link*> search_routes(const Machine& machine,
                                                      std::string_view source_id,
                                                      std::string_view destination_id) {
    const auto has_higher_cost = [](const RouteCandidate& a, const RouteCandidate& b) {
        return a.cost > b.cost;
    };
    std::priority_queue<RouteCandidate, std::vector<RouteCandidate>, decltype(has_higher_cost)>
        frontier;
    std::map<std::string_view, const Link*> incoming_links;
    frontier.push({.component_id = source_id});
    while (!frontier.empty() && !incoming_links.contains(destination_id)) {
        const auto [cost, component_id, incoming_link] = frontier.top();
        frontier.pop();
        if (!incoming_links.emplace(component_id, incoming_link).second) {
            continue;
        }
        for (const auto& link : machine.links) {
            if (!link.has_endpoint(component_id) ||
                incoming_links.contains(link.get_other_endpoint(component_id)) ||
                (incoming_link != nullptr &&
                 !can_forward(machine, component_id, *incoming_link, link))) {
                continue;
            }
            const auto& next_id = link.get_other_endpoint(component_id);
            const RouteCost next_cost{
                .package_count =
                    cost.package_count + (machine.find_package(next_id) != nullptr ? 1 : 0),
                .pcie_link_count = cost.pcie_link_count + (link.kind == LinkKind::pcie ? 1 : 0),
                .link_count = cost.link_count + 1,
                .negated_peak_bandwidth =
                    link.peak_bandwidth
                        ? std::max(cost.negated_peak_bandwidth, -*link.peak_bandwidth)
                        : cost.negated_peak_bandwidth};
            frontier.push({.cost = next_cost, .component_id = next_id, .incoming_link = &link});
        }
    }
    return incoming_links;
}

void set_route_peak(Route& route, const Machine& machine) {
    for (const auto* link : route.links) {
        if (link->peak_bandwidth &&
            (!route.peak_bandwidth || link->peak_bandwidth < route.peak_bandwidth)) {
            route.bottleneck = link;
            route.peak_bandwidth = link->peak_bandwidth;
        }
        // Inferred socket wiring does not affect the route's peak.
        route.is_inferred |= link->origin == LinkOrigin::inferred && link->kind != LinkKind::socket;
    }
    // A route over several xGMI links is inferred, because the firmware selects the forwarding GPUs
    // and does not report its choice.
    route.is_inferred |= std::ranges::count_if(route.links, [&](const Link* link) {
                             return is_gpu_xgmi_link(machine, *link);
                         }) > 1;
    route.is_peak_confirmed = route.bottleneck != nullptr && !route.is_inferred &&
                              route.bottleneck->origin == LinkOrigin::hardware;
}

}  // namespace

std::optional<Route> find_route(const Machine& machine, std::string_view source_id,
                                std::string_view destination_id) {
    const auto incoming_links = search_routes(machine, source_id, destination_id);
    const bool has_source_link = std::ranges::any_of(
        machine.links, [&](const Link& link) { return link.has_endpoint(source_id); });
    if (!has_source_link || !incoming_links.contains(destination_id)) {
        return std::nullopt;
    }
    Route route{.component_ids = {std::string(destination_id)}};
    while (const auto* link = incoming_links.at(route.component_ids.back())) {
        route.links.push_back(link);
        route.component_ids.push_back(link->get_other_endpoint(route.component_ids.back()));
    }
    std::ranges::reverse(route.component_ids);
    std::ranges::reverse(route.links);
    set_route_peak(route, machine);
    return route;
}

std::vector<const Link*> find_pcie_links_to_host(const Machine& machine,
                                                 std::string_view component_id) {
    std::vector<const Link*> links;
    // Stop at a repeated link, because the uplinks in an edited run file may form a cycle.
    for (const auto* link = machine.find_uplink(component_id);
         link != nullptr && std::ranges::count(links, link) == 0;
         link = machine.find_uplink(link->endpoint_a)) {
        links.push_back(link);
    }
    return links;
}

std::string describe_link(LinkKind kind, LinkMode mode) {
    constexpr std::array names{"PCIe",        "NVLink",    "NVLink-C2C", "Infinity Fabric",
                               "socket link", "memory bus"};
    std::string text = names.at(static_cast<std::size_t>(kind));
    text +=
        kind == LinkKind::pcie && mode.generation > 0 ? fmt::format(" {}", mode.generation) : "";
    return text + (mode.lane_count > 0 ? fmt::format(" x{}", mode.lane_count) : "");
}

std::string describe_link(const Link& link) {
    return describe_link(link.kind, link.max_mode);
}

}  // namespace linkmeter
