#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "reports/document/labels.hpp"
#include "reports/topology/link_queries.hpp"
#include "reports/topology/topology_labels.hpp"
#include "reports/topology/topology_report.hpp"
#include "topology/routes.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

std::string format_link_source(LinkOrigin source) {
    constexpr std::array texts{"from hardware", "from file", "inferred"};
    return texts.at(static_cast<std::size_t>(source));
}

}  // namespace

Document build_gpu_link_list(const Machine& machine) {
    struct LinkGroup {
        const Link* representative_link;
        std::string hub_id;
        std::vector<std::string> peer_ids;
    };
    std::vector<LinkGroup> groups;
    for (const auto& link : machine.links) {
        if (!is_gpu_link(link)) {
            continue;
        }
        const auto& hub_id =
            machine.find_switch(link.endpoint_b) != nullptr ? link.endpoint_b : link.endpoint_a;
        const auto group = std::ranges::find_if(groups, [&](const LinkGroup& existing_group) {
            return existing_group.hub_id == hub_id &&
                   existing_group.representative_link->max_mode == link.max_mode &&
                   existing_group.representative_link->peak_bandwidth == link.peak_bandwidth &&
                   existing_group.representative_link->origin == link.origin;
        });
        (group != groups.end()
             ? *group
             : groups.emplace_back(LinkGroup{.representative_link = &link, .hub_id = hub_id}))
            .peer_ids.push_back(link.get_other_endpoint(hub_id));
    }
    if (groups.empty()) {
        return {};
    }
    std::ranges::sort(groups, {}, [](const LinkGroup& group) {
        return std::pair(make_id_sort_key(group.hub_id), group.representative_link);
    });
    Table table{.columns = {{"from", Align::left},
                            {"to", Align::left},
                            {"link", Align::left},
                            {"GB/s"},
                            {"", Align::left}}};
    for (const auto& [link, hub_id, peer_ids] : groups) {
        const auto* switch_device = machine.find_switch(hub_id);
        const bool has_unknown_wiring =
            switch_device != nullptr && switch_device->kind == SwitchKind::fabric;
        table.rows.push_back(
            {hub_id,
             format_id_range(peer_ids),
             describe_link(*link),
             format_link_peak(*link),
             {format_link_source(link->origin) + (has_unknown_wiring ? "; wiring unknown" : ""),
              TextStyle::faint}});
    }
    return {{.title = "GPU links", .table = table}};
}

Section build_route_section(const Machine& machine, const std::string& source_id,
                            const std::string& destination_id) {
    for (const auto& component_id : {source_id, destination_id}) {
        if (!find_route(machine, component_id, component_id)) {
            throw InputError(
                fmt::format("this node has no connected component '{}'; run 'linkmeter topo' to "
                            "list the component ids",
                            component_id));
        }
    }
    Section section{.title = fmt::format("Route from {} to {}", source_id, destination_id),
                    .table = {.columns = {{"from", Align::left},
                                          {"to", Align::left},
                                          {"link", Align::left},
                                          {"GB/s"},
                                          {"port", Align::left},
                                          {"", Align::left}}}};
    const auto route = find_route(machine, source_id, destination_id);
    if (!route) {
        section.subtitle = "no known route";
        return section;
    }
    section.subtitle =
        route->peak_bandwidth
            ? fmt::format("peak {} GB/s per direction",
                          format_link_peak(route->peak_bandwidth, route->is_inferred))
            : "peak unknown";
    for (std::size_t i = 0; i < route->links.size(); ++i) {
        const auto& link = *route->links[i];
        section.table.rows.push_back(
            {route->component_ids[i], route->component_ids[i + 1], describe_link(link),
             format_link_peak(link), link.port_bus_id,
             format_link_source(link.origin) + (&link == route->bottleneck ? "; bottleneck" : "")});
    }
    return section;
}

}  // namespace linkmeter
