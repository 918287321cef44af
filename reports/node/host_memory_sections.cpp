#include "reports/node/host_memory_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "reports/charts/chart_data.hpp"
#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// The number of value columns that fit the page.
constexpr std::size_t max_value_column_count = 8;

const ComponentId& get_memory_numa_node_id(const Result& result) {
    return result.metric == Metric::write ? result.destination : result.source;
}

/// Adds one section per `max_value_column_count` value columns. Empty cells show a dash.
void add_split_table(Document& document, const std::string& title, const std::string& subtitle,
                     const ResultSelection& results, const PivotLayout& layout) {
    const auto full_table = build_pivot_table(results, layout);
    const auto label_count = layout.label_columns.size();
    for (auto begin_index = label_count; begin_index < full_table.columns.size();
         begin_index += max_value_column_count) {
        const auto end_index =
            std::min(begin_index + max_value_column_count, full_table.columns.size());
        const auto slice_columns = [&](auto& row_elements) {
            row_elements.erase(row_elements.begin() + end_index, row_elements.end());
            row_elements.erase(row_elements.begin() + label_count,
                               row_elements.begin() + begin_index);
        };
        auto table = full_table;
        slice_columns(table.columns);
        for (auto& row : table.rows) {
            slice_columns(row);
            std::ranges::replace(row | std::views::drop(label_count), "",
                                 Cell("-", TextStyle::faint), &Cell::text);
        }
        document.push_back({title, begin_index == label_count ? subtitle : "continued", table});
    }
}

/// Returns the working set size, followed by the cache level if the working set fits in a cache.
std::string format_working_set(const Result& result) {
    const bool is_main_memory = result.variant.empty() || result.variant == variants::main_memory;
    return format_size(result.bytes) + (is_main_memory ? "" : " (" + result.variant + ")");
}

std::string get_host_metric_label(const Result& result) {
    return result.metric == Metric::memory_latency ? "latency" : get_name(result.metric);
}

std::size_t get_host_metric_order(const Result& result) {
    constexpr std::array metric_order{Metric::read, Metric::write, Metric::copy};
    return std::ranges::find(metric_order, result.metric.get_enumerator()) - metric_order.begin();
}

/// Adds one row per combination of the memory's NUMA node, the cores and the working set.
void add_host_memory_list(Document& document, const ResultSelection& results) {
    const auto make_sort_key = [](const Result& result) {
        return std::tuple(make_id_sort_key(get_memory_numa_node_id(result)),
                          make_id_sort_key(result.executor), -result.thread_count, result.bytes);
    };
    const auto get_row_labels = [](const Result& result) {
        return RowLabels{
            get_memory_numa_node_id(result),
            fmt::format("{} of {}", format_count(result.thread_count, "core"), result.executor),
            format_working_set(result)};
    };
    add_split_table(
        document, "Host memory", "GB/s, and latency in ns; copy counts bytes read plus written",
        sort_results(results, make_sort_key),
        {.label_columns = {{"memory", Align::left}, {"from", Align::left}, {"working set"}},
         .get_row_labels = get_row_labels,
         .get_column_label = get_host_metric_label,
         .build_cells = make_value_cells,
         .compare_columns = [](const Result& left, const Result& right) {
             return get_host_metric_order(left) < get_host_metric_order(right);
         }});
}

/// Adds a matrix per metric, with CPU NUMA nodes as rows and memory NUMA nodes as columns.
void add_host_memory_matrix(Document& document, const ResultSelection& results,
                            const std::string& title, const std::string& subtitle) {
    const auto make_sort_key = [](const Result& result) {
        return std::pair(get_host_metric_order(result), make_id_sort_key(result.executor));
    };
    const auto build_cells = [&](const ResultSelection& cell_results) {
        const auto& result = *cell_results.front();
        auto cell = make_value_cell(cell_results);
        cell.style = result.executor == get_memory_numa_node_id(result) ? TextStyle::strong
                                                                        : TextStyle::plain;
        cell.shade_intensity =
            ShadingScale(filter_results(results, &Result::metric, result.metric))(cell_results);
        return Row{cell};
    };
    add_split_table(document, title, subtitle, sort_results(results, make_sort_key),
                    {.label_columns = {{"", Align::left}, {"cores \\ memory", Align::left}},
                     .get_row_labels =
                         [](const Result& result) {
                             return RowLabels{get_host_metric_label(result), result.executor};
                         },
                     .get_column_label = get_memory_numa_node_id,
                     .build_cells = build_cells,
                     .compare_columns =
                         [](const Result& left, const Result& right) {
                             return make_id_sort_key(get_memory_numa_node_id(left)) <
                                    make_id_sort_key(get_memory_numa_node_id(right));
                         }});
}

void add_host_memory_tables(Document& document, const ResultSelection& results) {
    std::map<std::string, std::set<std::string>> executors_by_numa_node;
    std::map<std::string, std::set<std::size_t>> sizes_by_numa_node;
    std::map<std::string, int> max_thread_counts;
    for (const auto* result : results) {
        executors_by_numa_node[get_memory_numa_node_id(*result)].insert(result->executor);
        sizes_by_numa_node[get_memory_numa_node_id(*result)].insert(result->bytes);
        auto& max_thread_count = max_thread_counts[result->executor];
        max_thread_count = std::max(max_thread_count, result->thread_count);
    }
    const auto has_several_values = [](const auto& entry) { return entry.second.size() > 1; };
    const auto is_cache_resident = [](const Result* result) {
        return result->variant != variants::main_memory;
    };
    if (std::ranges::none_of(executors_by_numa_node, has_several_values) ||
        std::ranges::any_of(sizes_by_numa_node, has_several_values) ||
        std::ranges::any_of(results, is_cache_resident)) {
        add_host_memory_list(document, results);
        return;
    }
    const auto uses_all_cores = [&](const Result& result) {
        return result.unit == Unit::gigabytes_per_second &&
               result.thread_count == max_thread_counts[result.executor];
    };
    add_host_memory_matrix(document, filter_results(results, uses_all_cores),
                           "Host memory, all cores of a NUMA node",
                           "GB/s; copy counts bytes read plus written");
    add_host_memory_matrix(document, filter_results(results, std::not_fn(uses_all_cores)),
                           "Host memory, one core", "GB/s, and latency in ns");
}

/// Builds one curve per NUMA node. Each curve ends with the latency of local main memory.
LineChart build_cache_latency_chart(const Run& run, const ResultSelection& cache_results) {
    const auto latency_results =
        filter_results(select_probe_results(run, ProbeId::host_memory), [&](const Result& result) {
            return result.metric == Metric::memory_latency && result.source == result.executor &&
                   std::ranges::count(cache_results, result.executor, &Result::executor) > 0;
        });
    auto chart =
        build_size_chart("Latency by working set size", latency_results, &Result::executor);
    chart.x_axis.label = "working set; dotted lines mark the cache sizes";
    const auto* numa_node = run.machine.find_numa_node(cache_results.front()->executor);
    if (const auto* package =
            run.machine.find_package(numa_node != nullptr ? numa_node->package_id : "")) {
        for (const auto& cache : package->caches) {
            chart.vertical_lines.push_back(
                {fmt::format("L{}, {}", cache.level, format_size(cache.instance_bytes)),
                 static_cast<double>(cache.instance_bytes)});
        }
    }
    highlight_outlier_curves(chart);
    return chart;
}

void add_cache_latency_section(Document& document, const Run& run, const ResultSelection& results) {
    const auto first_section_index = document.size();
    add_split_table(
        document, "Cache latency", "ns per dependent load, one core per NUMA node", results,
        {.label_columns = {{"level", Align::left}, {"working set"}},
         .get_row_labels =
             [](const Result& result) {
                 return RowLabels{result.variant, format_size(result.bytes)};
             },
         .get_column_label = &Result::executor,
         .build_cells = make_value_cells,
         .compare_columns =
             [](const Result& left, const Result& right) {
                 return make_id_sort_key(left.executor) < make_id_sort_key(right.executor);
             }});
    if (!results.empty()) {
        document[first_section_index].figures = {build_cache_latency_chart(run, results)};
    }
}

void add_core_latency_section(Document& document, const ResultSelection& results) {
    const std::map<std::string, std::string> relation_labels{
        {variants::same_cache, "same last-level cache"},
        {"same_numa", "same NUMA node"},
        {"other_cache", "other last-level cache"},
        {"other_numa", "other NUMA node"},
        {variants::other_package, "other socket"}};
    Table table{.columns = {{"", Align::left}, {"latency"}, {"CPUs", Align::left}}};
    for (const auto& core_pair_results : group_results(results, &Result::variant)) {
        const auto& relation = core_pair_results.front()->variant;
        const auto [fastest_result, slowest_result] = std::ranges::minmax(
            core_pair_results, {}, [](const Result* result) { return *result->value; });
        Row row{relation_labels.contains(relation) ? relation_labels.at(relation) : relation,
                format_value(*fastest_result->value), fastest_result->cpus};
        if (core_pair_results.size() > 1) {
            row[1].text += " to " + format_value(*slowest_result->value);
            row[2].text =
                fmt::format("{}, slowest {}", format_count(core_pair_results.size(), "pair"),
                            slowest_result->cpus);
        }
        table.rows.push_back(row);
    }
    add_section(document,
                {.title = "Core-to-core latency", .subtitle = "ns, one way", .table = table});
}

std::vector<Cell> build_placement_notes(const ResultSelection& results) {
    std::vector<Cell> notes;
    for (const auto& placement_results : group_results(results, &Result::page_placement)) {
        const auto& placement = placement_results.front()->page_placement;
        if (placement == placement_confirmed) {
            continue;
        }
        std::vector<std::string> numa_node_ids;
        for (const auto& numa_node_results :
             group_results(placement_results, get_memory_numa_node_id)) {
            numa_node_ids.push_back(get_memory_numa_node_id(*numa_node_results.front()));
        }
        notes.emplace_back(fmt::format("NUMA placement on {} was not confirmed{}{}.",
                                       join_strings(numa_node_ids, ", "),
                                       placement.empty() ? "" : ": ", placement),
                           TextStyle::warning);
    }
    return notes;
}

}  // namespace

Document build_host_memory_sections(const Run& run) {
    const auto measured_results = filter_measured(select_probe_results(run, ProbeId::host_memory));
    std::set<std::pair<std::string, std::size_t>> bandwidth_working_sets;
    for (const auto* result :
         filter_results(measured_results, &Result::unit, Unit::gigabytes_per_second)) {
        bandwidth_working_sets.emplace(get_memory_numa_node_id(*result), result->bytes);
    }
    const auto is_core_latency = [](const Result& result) {
        return result.metric == Metric::core_latency;
    };
    // With --size, bandwidth and latency can be measured at the same cache-resident size. Such a
    // latency goes in the bandwidth table instead of the cache latency table.
    const auto is_cache_latency = [&](const Result& result) {
        return result.metric == Metric::memory_latency && result.variant != variants::main_memory &&
               !bandwidth_working_sets.contains({get_memory_numa_node_id(result), result.bytes});
    };
    Document document;
    add_host_memory_tables(document, filter_results(measured_results, [&](const Result& result) {
                               return !is_core_latency(result) && !is_cache_latency(result);
                           }));
    add_cache_latency_section(document, run, filter_results(measured_results, is_cache_latency));
    add_core_latency_section(document, filter_results(measured_results, is_core_latency));
    if (!document.empty()) {
        document.front().notes = build_placement_notes(measured_results);
    }
    return document;
}

}  // namespace linkmeter
