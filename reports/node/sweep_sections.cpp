#include "reports/node/sweep_sections.hpp"

#include <algorithm>
#include <map>

#include "analysis/query/size_sweep.hpp"
#include "reports/charts/chart_data.hpp"
#include "reports/document/cells.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

auto get_path_key(const Result& result) {
    return std::pair(result.source, result.destination);
}

/// The results of one table column and one chart curve.
struct SweepSeries {
    std::string name;
    std::vector<ResultSelection> results_by_path;
    ResultSelection results;
};

std::vector<SweepSeries> build_sweep_series(const ResultSelection& bandwidth_results,
                                            const LabelGetter& get_column_label) {
    std::vector<SweepSeries> columns;
    for (const auto& column_results : group_results(bandwidth_results, get_column_label)) {
        SweepSeries series{get_column_label(*column_results.front()),
                           group_results(column_results, get_path_key)};
        // A path measured at only one size would distort the median of the other paths at that
        // size.
        std::erase_if(series.results_by_path,
                      [](const ResultSelection& path_results) { return path_results.size() < 2; });
        for (const auto& path_results : series.results_by_path) {
            series.results.insert(series.results.end(), path_results.begin(), path_results.end());
        }
        if (!series.results.empty()) {
            columns.push_back(std::move(series));
        }
    }
    return columns;
}

/// Returns the transfer size at which a path reaches half of its best bandwidth, rounded up to KiB.
/// The cell shows the median of this size over all paths.
Cell make_half_peak_cell(const SweepSeries& series) {
    std::vector<std::size_t> sizes;
    for (const auto& path_results : series.results_by_path) {
        if (const auto bytes = compute_half_peak_bytes(path_results)) {
            sizes.push_back(round_up(*bytes, KiB));
        }
    }
    std::ranges::sort(sizes);
    return sizes.empty() ? Cell() : Cell(format_size(sizes[sizes.size() / 2]));
}

Table build_sweep_table(const std::vector<SweepSeries>& columns, const PathLimits& limits) {
    Table table{.columns = {{"size"}}};
    std::map<std::size_t, std::vector<ResultSelection>> cell_results_by_size;
    Row half_peak_row{"half of best at"};
    for (std::size_t i = 0; i < columns.size(); ++i) {
        table.columns.insert(table.columns.end(), {{columns[i].name}, {}});
        half_peak_row.insert(half_peak_row.end(), {make_half_peak_cell(columns[i]), {}});
        for (const auto* result : columns[i].results) {
            cell_results_by_size.try_emplace(result->bytes, columns.size())
                .first->second[i]
                .push_back(result);
        }
    }
    for (const auto& [bytes, row_cell_results] : cell_results_by_size) {
        auto& row = table.rows.emplace_back(Row{format_size(bytes)});
        for (const auto& cell_results : row_cell_results) {
            std::ranges::move(
                cell_results.empty() ? Row(2) : make_percentage_builder(limits)(cell_results),
                std::back_inserter(row));
        }
    }
    if (std::any_of(half_peak_row.begin() + 1, half_peak_row.end(),
                    [](const Cell& cell) { return !cell.text.empty(); })) {
        table.rows.push_back(half_peak_row);
    }
    return table;
}

std::string format_sweep_subtitle(std::size_t path_count) {
    return path_count > 1 ? "GB/s, median of " + std::to_string(path_count) + " paths" : "GB/s";
}

/// The log chart shows small-transfer overhead; the linear chart shows the gap to the peak.
std::vector<Figure> build_sweep_charts(std::vector<SweepSeries> columns, const PathLimits& limits) {
    constexpr std::size_t max_path_count = 32;
    std::erase_if(
        columns, [](const SweepSeries& series) { return filter_measured(series.results).empty(); });
    if (columns.empty()) {
        return {};
    }
    auto chart = make_size_chart("Log scale", "GB/s");
    for (const auto& series : columns) {
        chart.curves.push_back({series.name, compute_points_by_size(series.results)});
    }
    const auto& first_series = columns.front();
    chart.horizontal_lines = build_peak_lines(first_series.results_by_path.front(), limits);
    auto linear_chart = chart;
    linear_chart.title = "Linear scale";
    linear_chart.y_axis = {.label = chart.y_axis.label, .includes_zero = true};
    // Plot each path too, because the median would hide a single slow path.
    if (first_series.results_by_path.size() > 1 &&
        first_series.results_by_path.size() <= max_path_count) {
        for (const auto& path_results : first_series.results_by_path) {
            linear_chart.curves.push_back(
                {.points = compute_points_by_size(path_results), .is_background = true});
        }
        linear_chart.curves.back().name = first_series.name + ", each path";
    }
    return {chart, linear_chart};
}

}  // namespace

std::vector<LinkTypeGroup> group_by_peak(const ResultSelection& results, const PathLimits& limits) {
    std::vector<LinkTypeGroup> groups;
    for (const auto* result : results) {
        auto limit = limits.get_limit(*result);
        const auto existing_group = std::ranges::find_if(groups, [&](const LinkTypeGroup& group) {
            return group.limit.theoretical_peak == limit.theoretical_peak &&
                   group.limit.bottleneck_description == limit.bottleneck_description;
        });
        (existing_group != groups.end() ? *existing_group
                                        : groups.emplace_back(LinkTypeGroup{std::move(limit)}))
            .results.push_back(result);
    }
    return groups;
}

std::string format_link_suffix(const LinkTypeGroup& group) {
    return group.limit.bottleneck_description.empty() ? ""
                                                      : ", " + group.limit.bottleneck_description;
}

void add_sweep_section(Document& document, const std::string& title,
                       const LinkTypeGroup& link_group, const LabelGetter& get_column_label,
                       const PathLimits& limits) {
    if (const auto columns = build_sweep_series(link_group.results, get_column_label);
        !columns.empty()) {
        document.push_back(
            {.title = title,
             .subtitle = format_sweep_subtitle(columns.front().results_by_path.size()),
             .table = build_sweep_table(columns, limits),
             .figures = build_sweep_charts(columns, limits)});
    }
}

void add_strided_section(Document& document, const std::string& title,
                         const LinkTypeGroup& link_group, const LabelGetter& get_column_label,
                         const PathLimits& limits) {
    const auto path_count =
        group_results(group_results(link_group.results, get_column_label).front(), get_path_key)
            .size();
    document.push_back(
        {title, format_sweep_subtitle(path_count) + ", excluding row padding",
         build_pivot_table(
             link_group.results,
             {.label_columns = {{"row width"}},
              .get_row_labels = [](const Result& result) { return RowLabels{result.variant}; },
              .get_column_label = get_column_label,
              .build_cells = make_percentage_builder(limits)})});
}

}  // namespace linkmeter
