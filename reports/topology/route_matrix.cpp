#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "reports/topology/topology_labels.hpp"
#include "reports/topology/topology_report.hpp"
#include "topology/routes.hpp"

namespace linkmeter {
namespace {

using RouteEndpointIds = std::vector<std::string>;

constexpr auto route_legend = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"NV", "NV#  # bonded NVLinks, directly or through NVSwitches"},
    {"C2C", "C2C  NVLink-C2C"},
    {"IF", "IF#  # bonded Infinity Fabric links"},
    {"IF+", "IF+  Infinity Fabric through other GPUs"},
    {"PIX", "PIX  PCIe through one switch"},
    {"PXB", "PXB  PCIe through several switches"},
    {"PHB", "PHB  through one host bridge of a CPU"},
    {"CPU", "CPU  between two host bridges of one CPU"},
    {"PCI", "PCI  PCIe to the CPU of this NUMA node"},
    {"SYS", "SYS  across the inter-socket link"},
    {"≤", "≤    upper bound: the peak of the inter-socket link or of a device link is unknown"},
    {"*", "*    the GPU's nearest NUMA node"},
    {"~", "~    inferred from the GPU and CPU models, not read from hardware"},
    {"?", "?    unknown"},
});

std::string get_host_bridge_id(const Machine& machine, const std::string& component_id) {
    const auto* link = machine.find_uplink(component_id);
    return link != nullptr ? link->host_bridge_id : "";
}

/// Returns the legend symbol for a route that ends at a GPU.
std::string classify_route(const Route& route, const Machine& machine) {
    const auto count_links = [&](LinkKind kind) {
        return std::ranges::count(route.links, kind, &Link::kind);
    };
    const auto crosses_component = [&](auto find_component) {
        return std::any_of(route.component_ids.begin() + 1, route.component_ids.end() - 1,
                           [&](const auto& component_id) {
                               return (machine.*find_component)(component_id) != nullptr;
                           });
    };
    if (count_links(LinkKind::socket) > 0) {
        return "SYS";
    }
    const bool starts_at_memory = count_links(LinkKind::memory) > 0;
    const auto source_bridge_id = get_host_bridge_id(machine, route.component_ids.front());
    const bool crosses_host_bridge =
        std::ranges::any_of(route.component_ids, [&](const auto& component_id) {
            const auto* switch_device = machine.find_switch(component_id);
            return switch_device != nullptr && switch_device->kind == SwitchKind::host_bridge;
        });
    if (!starts_at_memory && (crosses_host_bridge || crosses_component(&Machine::find_package))) {
        const bool is_same_bridge =
            !source_bridge_id.empty() &&
            source_bridge_id == get_host_bridge_id(machine, route.component_ids.back());
        return is_same_bridge ? "PHB" : "CPU";
    }
    switch (route.links.back()->kind) {
        case LinkKind::nvlink:
            return "NV";
        case LinkKind::c2c:
            return "C2C";
        case LinkKind::xgmi:
            return crosses_component(&Machine::find_gpu) ? "IF+" : "IF";
        default:
            return starts_at_memory ? "PCI" : route.links.size() > 2 ? "PXB" : "PIX";
    }
}

/// Returns true if the theoretical peak of an inter-socket link, or of the route's first or last
/// link, is unknown. Memory links and links between switches are ignored, because they are rarely
/// the bottleneck.
bool has_unknown_bottleneck(const Route& route) {
    return std::ranges::any_of(route.links, [&](const Link* link) {
        const bool is_endpoint_link = link == route.links.front() || link == route.links.back();
        return !link->peak_bandwidth && (link->kind == LinkKind::socket ||
                                         (is_endpoint_link && link->kind != LinkKind::memory));
    });
}

class RouteMatrixBuilder {
public:
    explicit RouteMatrixBuilder(const Machine& machine) : machine_(&machine) {}

    Table build_table(const RouteEndpointIds& gpu_ids) {
        Table table{.columns = {{"", Align::left}}};
        for (const auto& gpu_id : gpu_ids) {
            table.columns.push_back({gpu_id});
        }
        for (const auto& gpu : machine_->gpus) {
            table.rows.push_back(build_row(gpu.id, gpu_ids));
        }
        RouteEndpointIds numa_node_ids;
        for (const auto& numa_node : machine_->numa_nodes) {
            if (is_host_memory(numa_node)) {
                numa_node_ids.push_back(numa_node.id);
            }
        }
        add_merged_rows(table, numa_node_ids, gpu_ids);
        RouteEndpointIds nic_ids;
        std::ranges::transform(machine_->nics, std::back_inserter(nic_ids), &PciDevice::id);
        add_merged_rows(table, nic_ids, gpu_ids);
        return table;
    }

    [[nodiscard]] std::vector<Cell> build_legend() const {
        std::vector<Cell> lines;
        for (const auto& [symbol, meaning] : route_legend) {
            if (used_symbols_.contains(std::string(symbol))) {
                lines.emplace_back(std::string(meaning), TextStyle::faint);
            }
        }
        return lines;
    }

private:
    Cell build_cell(const std::string& source_id, const std::string& gpu_id) {
        const auto route = find_route(*machine_, source_id, gpu_id);
        if (!route || route->links.empty()) {
            return {"-", TextStyle::faint};
        }
        const auto route_symbol = classify_route(*route, *machine_);
        const auto* bonded_link =
            route->bottleneck != nullptr ? route->bottleneck : route->links.back();
        const bool should_show_link_count =
            (route_symbol == "NV" || route_symbol == "IF") && bonded_link->max_mode.lane_count > 0;
        const auto peak_text = format_link_peak(route->peak_bandwidth, route->is_inferred);
        const bool is_local_numa_node =
            std::ranges::count(machine_->find_gpu(gpu_id)->numa_node_ids, source_id) > 0;
        const auto* bound_symbol =
            route->peak_bandwidth && has_unknown_bottleneck(*route) ? "≤" : "";
        const auto* peak_symbol = !route->peak_bandwidth ? "?" : route->is_inferred ? "~" : "";
        used_symbols_.insert(
            {route_symbol, bound_symbol, peak_symbol, is_local_numa_node ? "*" : ""});
        const bool is_degraded = std::ranges::any_of(route->links, &Link::is_degraded);
        return {fmt::format(
                    "{}{}{} {}{}", is_local_numa_node ? "*" : "", route_symbol,
                    should_show_link_count ? std::to_string(bonded_link->max_mode.lane_count) : "",
                    bound_symbol, peak_text),
                is_degraded             ? TextStyle::bad
                : route_symbol == "SYS" ? TextStyle::faint
                                        : TextStyle::plain};
    }

    Row build_row(const std::string& source_id, const RouteEndpointIds& gpu_ids) {
        Row cells{source_id};
        for (const auto& gpu_id : gpu_ids) {
            cells.push_back(build_cell(source_id, gpu_id));
        }
        return cells;
    }

    /// Adds one row per component, and merges adjacent rows with identical cells.
    void add_merged_rows(Table& table, const RouteEndpointIds& component_ids,
                         const RouteEndpointIds& gpu_ids) {
        const auto is_same_cell = [](const Cell& a, const Cell& b) {
            return a.text == b.text && a.style == b.style;
        };
        RouteEndpointIds merged_ids;
        for (const auto& component_id : component_ids) {
            auto cells = build_row(component_id, gpu_ids);
            if (merged_ids.empty() || !std::equal(cells.begin() + 1, cells.end(),
                                                  table.rows.back().begin() + 1, is_same_cell)) {
                table.rows.push_back(std::move(cells));
                merged_ids.clear();
            }
            merged_ids.push_back(component_id);
            table.rows.back().front() = format_id_range(merged_ids);
        }
    }

    const Machine* machine_;
    std::set<std::string> used_symbols_;
};

}  // namespace

Document build_route_matrix(const Machine& machine) {
    constexpr std::size_t columns_per_table = 8;
    RouteMatrixBuilder builder(machine);
    Document document;
    for (std::size_t first_gpu_index = 0; first_gpu_index < machine.gpus.size();
         first_gpu_index += columns_per_table) {
        RouteEndpointIds gpu_ids;
        for (auto i = first_gpu_index;
             i < std::min(first_gpu_index + columns_per_table, machine.gpus.size()); ++i) {
            gpu_ids.push_back(machine.gpus[i].id);
        }
        document.push_back({.title = "Routes to " + format_id_range(gpu_ids),
                            .subtitle = "route type and bottleneck peak, GB/s per direction",
                            .table = builder.build_table(gpu_ids)});
    }
    if (!document.empty()) {
        document.push_back({.notes = builder.build_legend()});
    }
    return document;
}

}  // namespace linkmeter
