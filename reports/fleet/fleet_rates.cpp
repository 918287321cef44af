#include <fmt/core.h>

#include <algorithm>

#include "reports/fleet/fleet_report.hpp"
#include "reports/formats/findings_report.hpp"
#include "util/host_range.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Returns the indices of the metrics that at least one node of `group` measured.
std::vector<std::size_t> list_measured_metrics(const HardwareGroup& group) {
    std::vector<std::size_t> metric_indices;
    for (std::size_t metric_index = 0; metric_index < fleet_metric_names.size(); ++metric_index) {
        if (group.median_rates.at(metric_index) > 0) {
            metric_indices.push_back(metric_index);
        }
    }
    return metric_indices;
}

std::optional<double> compute_median_ratio(const FleetNode& node, const HardwareGroup& group,
                                           std::size_t metric_index) {
    const auto rate = node.lowest_rates.at(metric_index);
    return rate ? std::optional(*rate / group.median_rates.at(metric_index).value_or(1))
                : std::nullopt;
}

Section build_distribution_section(const Fleet& fleet, const HardwareGroup& group,
                                   FleetDetail detail_level) {
    Section section{.title = fmt::format("Hardware group {}: {}", group.name,
                                         format_count(group.node_indices.size(), "node")),
                    .subtitle = group.hardware_description};
    for (const auto metric_index : list_measured_metrics(group)) {
        std::vector<double> rates;
        const FleetNode* slowest_node = nullptr;
        for (const auto node_index : group.node_indices) {
            const auto& node = fleet.nodes[node_index];
            if (const auto rate = node.lowest_rates.at(metric_index)) {
                rates.push_back(*rate);
                slowest_node =
                    slowest_node == nullptr || rate < slowest_node->lowest_rates.at(metric_index)
                        ? &node
                        : slowest_node;
            }
        }
        if (slowest_node == nullptr) {
            continue;
        }
        const auto [lowest_rate, highest_rate] = std::ranges::minmax(rates);
        const double median_rate = group.median_rates.at(metric_index).value_or(0);
        section.table.rows.push_back({fleet_metric_names.at(metric_index),
                                      std::to_string(rates.size()), format_value(lowest_rate),
                                      format_value(median_rate), format_value(highest_rate),
                                      format_hosts({slowest_node->name})});
        if (detail_level == FleetDetail::full && rates.size() >= 5) {
            section.figures.emplace_back(Histogram{fleet_metric_names.at(metric_index),
                                                   "GB/s",
                                                   "nodes",
                                                   std::move(rates),
                                                   {{"median", median_rate}}});
        }
    }
    if (!section.table.rows.empty()) {
        section.table.columns = {
            {"GB/s", Align::left},        {"nodes"}, {"lowest"}, {"median"}, {"highest"},
            {"slowest node", Align::left}};
    }
    section.notes.emplace_back(format_truncated_hosts(fleet.list_group_hosts(group), 400),
                               TextStyle::faint);
    return section;
}

HeatMap build_group_heat_map(const Fleet& fleet, const HardwareGroup& group) {
    HeatMap heat_map{.title = "All nodes",
                     .unit = "% below the median",
                     .column_labels = fleet.list_group_hosts(group),
                     .is_lower_worse = false};
    for (const auto metric_index : list_measured_metrics(group)) {
        heat_map.row_labels.emplace_back(fleet_metric_names.at(metric_index));
        for (const auto node_index : group.node_indices) {
            const auto ratio = compute_median_ratio(fleet.nodes[node_index], group, metric_index);
            heat_map.values.push_back(ratio ? std::optional(std::max(0.0, 100 * (1 - *ratio)))
                                            : std::nullopt);
        }
    }
    return heat_map;
}

Section build_node_rates_section(const Fleet& fleet, const HardwareGroup& group) {
    constexpr std::size_t max_row_count = 24;
    // The fraction below the median at which the cell color saturates.
    constexpr double max_shaded_shortfall = 0.5;
    const auto metric_indices = list_measured_metrics(group);
    const auto get_sort_key = [&](const FleetNode* node) {
        double lowest_ratio = 1;
        for (const auto metric_index : metric_indices) {
            lowest_ratio = std::min(lowest_ratio,
                                    compute_median_ratio(*node, group, metric_index).value_or(1));
        }
        return std::pair(node->finding_set.get_verdict() == Verdict::ok, lowest_ratio);
    };
    std::vector<const FleetNode*> nodes(group.node_indices.size());
    std::ranges::transform(group.node_indices, nodes.begin(),
                           [&](auto node_index) { return &fleet.nodes[node_index]; });
    std::ranges::stable_sort(nodes, {}, get_sort_key);
    Section section{.title = fmt::format("Hardware group {} by node", group.name),
                    .subtitle = "GB/s; a darker cell is further below the median",
                    .table = {.columns = {{"node", Align::left}, {"verdict", Align::left}}}};
    if (nodes.size() > max_row_count) {
        nodes.resize(max_row_count);
        section.figures.emplace_back(build_group_heat_map(fleet, group));
        section.notes.emplace_back(
            fmt::format("The table shows the {} worst nodes.", max_row_count));
    }
    for (const auto metric_index : metric_indices) {
        section.table.columns.push_back({fleet_metric_names.at(metric_index)});
    }
    for (const auto* node : nodes) {
        auto& row = section.table.rows.emplace_back(
            Row{format_hosts({node->name}), make_verdict_cell(node->finding_set.get_verdict())});
        for (const auto metric_index : metric_indices) {
            const auto ratio = compute_median_ratio(*node, group, metric_index);
            auto& cell = row.emplace_back(
                ratio ? format_value(node->lowest_rates.at(metric_index).value_or(0)) : "-");
            cell.shade_intensity =
                std::clamp((1 - ratio.value_or(1)) / max_shaded_shortfall, 0.0, 1.0);
        }
    }
    return section;
}

}  // namespace

Document build_fleet_rate_sections(const Fleet& fleet, FleetDetail detail_level) {
    constexpr std::size_t max_group_count = 12;
    Document document;
    for (std::size_t i = 0; i < std::min(max_group_count, fleet.hardware_groups.size()); ++i) {
        const auto& group = fleet.hardware_groups[i];
        document.push_back(build_distribution_section(fleet, group, detail_level));
        if (detail_level == FleetDetail::full && !list_measured_metrics(group).empty()) {
            document.push_back(build_node_rates_section(fleet, group));
        }
    }
    if (!document.empty()) {
        auto& notes = document.back().notes;
        notes.emplace_back(
            "Each value is the bandwidth of the node's slowest route or component, as for "
            "--require.",
            TextStyle::faint);
        if (fleet.hardware_groups.size() > max_group_count) {
            notes.emplace_back(
                fmt::format("The JSON and CSV outputs list {}.",
                            format_count(fleet.hardware_groups.size() - max_group_count,
                                         "more hardware group")));
        }
    }
    return document;
}

}  // namespace linkmeter
