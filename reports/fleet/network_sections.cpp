#include "reports/fleet/network_sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "reports/document/cells.hpp"
#include "util/host_range.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using NetworkRecords = std::vector<NetworkRecord>;

constexpr std::size_t max_matrix_table_rows = 10;
constexpr std::size_t max_heat_map_rows = 64;

Cell make_staging_note() {
    return {"Staged GPU buffers are copied through pinned host memory at both ends.",
            TextStyle::faint};
}

struct SeriesStatistics {
    std::vector<double> values;
    std::size_t bytes = 0;
    double slowest_value = 0;
    std::string slowest_route;
};

Section build_network_overview(const NetworkRecords& records) {
    std::map<std::pair<bool, NetworkSeries>, SeriesStatistics> statistics_by_series;
    for (const auto& record : records) {
        for (const auto& measurement : record.measurements) {
            auto& statistics =
                statistics_by_series[{measurement.partner_host == record.host, measurement.series}];
            const double sign = measurement.series.traffic == NetworkTraffic::latency ? -1 : 1;
            if (statistics.values.empty() ||
                sign * measurement.value < sign * statistics.slowest_value) {
                statistics.slowest_value = measurement.value;
                statistics.slowest_route = record.host + " -> " + measurement.partner_host;
            }
            statistics.values.push_back(measurement.value);
            statistics.bytes = std::max(statistics.bytes, measurement.bytes);
        }
    }
    Section section{
        .title = "Network",
        .subtitle = "over MPI; bandwidth is per direction, latency is half the round-trip time",
        .table = {.columns = {{"", Align::left},
                              {"size"},
                              {"routes"},
                              {"median"},
                              {"slowest"},
                              {"", Align::left}}}};
    bool has_staged_buffers = false;
    for (const auto& [key, statistics] : statistics_by_series) {
        const auto& [is_same_host, series] = key;
        section.table.rows.push_back(
            {describe_series(series) + (is_same_host ? ", within one host" : ""),
             format_size(statistics.bytes),
             std::to_string(statistics.values.size()),
             format_network_value(series, compute_median(statistics.values)),
             format_network_value(series, statistics.slowest_value),
             {statistics.slowest_route, TextStyle::faint}});
        has_staged_buffers |= series.buffers == NetworkBuffers::staged;
        if (series.traffic == NetworkTraffic::bisection) {
            const double total_rate =
                std::reduce(statistics.values.begin(), statistics.values.end());
            section.notes.emplace_back(fmt::format(
                "Bisection bandwidth of {}: {} GB/s per direction.",
                format_count(statistics.values.size(), "node"), format_value(total_rate / 2)));
        }
    }
    if (has_staged_buffers) {
        section.notes.push_back(make_staging_note());
    }
    return section;
}

/// In a large cluster each cell covers a block of consecutive hosts and shows its slowest route.
HeatMap build_network_heat_map(const NetworkRecords& records) {
    std::vector<std::string> hosts;
    for (const auto& record : records) {
        if (!record.is_empty()) {
            hosts.push_back(record.host);
        }
    }
    std::ranges::sort(hosts, is_host_ordered_before);
    const auto block_size = (hosts.size() + max_heat_map_rows - 1) / max_heat_map_rows;
    HeatMap heat_map{.title = block_size > 1 ? "Slowest route between blocks of " +
                                                   format_count(block_size, "node")
                                             : "",
                     .unit = "GB/s"};
    std::unordered_map<std::string_view, std::size_t> block_index_by_host;
    for (std::size_t i = 0; i < hosts.size(); ++i) {
        block_index_by_host.emplace(hosts[i], i / block_size);
        if (i % block_size == 0) {
            heat_map.row_labels.push_back(hosts[i]);
        }
    }
    heat_map.column_labels = heat_map.row_labels;
    heat_map.values.resize(heat_map.row_labels.size() * heat_map.row_labels.size());
    for (const auto& record : records) {
        for (const auto& measurement : record.measurements) {
            if (measurement.series == NetworkSeries{} && measurement.partner_host != record.host &&
                block_index_by_host.contains(measurement.partner_host)) {
                auto& cell =
                    heat_map
                        .values[(block_index_by_host[record.host] * heat_map.row_labels.size()) +
                                block_index_by_host[measurement.partner_host]];
                cell = std::min(cell.value_or(measurement.value), measurement.value);
            }
        }
    }
    return heat_map;
}

Table build_network_matrix_table(const HeatMap& heat_map, double max_rate) {
    Table table{.columns = {{"", Align::left}}};
    for (std::size_t row_index = 0; row_index < heat_map.row_labels.size(); ++row_index) {
        table.columns.push_back({std::to_string(row_index + 1)});
        auto& row = table.rows.emplace_back(
            Row{fmt::format("{} {}", row_index + 1, heat_map.row_labels[row_index])});
        for (std::size_t column_index = 0; column_index < heat_map.row_labels.size();
             ++column_index) {
            auto& cell = row.emplace_back("-", TextStyle::faint);
            if (const auto rate =
                    heat_map.values[(row_index * heat_map.row_labels.size()) + column_index]) {
                cell = format_value(*rate);
                cell.shade_intensity = *rate / max_rate;
            }
        }
    }
    return table;
}

}  // namespace

Document build_network_sections(const NetworkRecords& records) {
    Document document;
    add_section(document, build_network_overview(records));
    auto heat_map = build_network_heat_map(records);
    const auto max_rate =
        heat_map.values.empty() ? std::nullopt : std::ranges::max(heat_map.values);
    if (max_rate) {
        auto& matrix_section =
            document.emplace_back(Section{"Network matrix", "GB/s one way, from row to column"});
        if (heat_map.row_labels.size() <= max_matrix_table_rows) {
            matrix_section.table = build_network_matrix_table(heat_map, *max_rate);
        } else {
            matrix_section.figures.emplace_back(std::move(heat_map));
        }
    }
    return document;
}

Document build_node_network_sections(const Run& run) {
    const auto results = select_probe_results(run, ProbeId::network);
    const PivotLayout layout{
        .label_columns = {{"to", Align::left}, {"buffers", Align::left}, {"rail", Align::left}},
        .get_row_labels =
            [](const Result& result) {
                return RowLabels{result.destination, get_name(result.memory), result.variant};
            },
        .get_column_label =
            [](const Result& result) {
                return result.unit == Unit::nanoseconds
                           ? "latency"
                           : (result.traffic_pattern == TrafficPattern::single
                                  ? ""
                                  : get_name(result.traffic_pattern) + " ") +
                                 format_size(result.bytes);
            },
        .build_cells = make_microsecond_cells};
    Section section{
        .title = "Network",
        .subtitle = "over MPI; GB/s from this node, latency in us",
        .table = build_pivot_table(results, layout),
        .notes = {
            {"To evaluate these results, run `linkmeter fleet` on the run files of all nodes.",
             TextStyle::faint}}};
    if (!filter_results(results, &Result::memory, MemoryKind::staged).empty()) {
        section.notes.push_back(make_staging_note());
    }
    Document document;
    add_section(document, std::move(section));
    return document;
}

}  // namespace linkmeter
