#include <algorithm>

#include "reports/charts/chart_data.hpp"
#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "reports/node/sweep_sections.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Returns "H2D" or "D2H", prefixed with "bidir" if both directions ran concurrently.
std::string get_traffic_label(const Result& result) {
    if (result.traffic_pattern == TrafficPattern::duplex) {
        return is_destination_gpu(result) ? "bidir H2D" : "bidir D2H";
    }
    return get_direction_label(result);
}

std::string get_method_direction_label(const Result& result) {
    return get_method_label(result) + " " + get_direction_label(result);
}

/// Makes rows of the same method adjacent, so that a GPU that differs from its siblings is obvious.
ResultSelection sort_by_method(ResultSelection results) {
    std::ranges::stable_sort(results, {}, &Result::method);
    return results;
}

Section build_pinned_section(const ResultSelection& bandwidth_results, const PathLimits& limits) {
    const auto get_row_labels = [&](const Result& result) -> RowLabels {
        const auto limit = limits.get_limit(result);
        return {get_gpu_endpoint(result), get_host_endpoint(result), limit.bottleneck_description,
                format_path_peak(limit), get_method_label(result)};
    };
    const auto build_cells = [&](const ResultSelection& cell_results) {
        auto value_cells = make_percentage_builder(limits)(cell_results);
        const auto comparable_results =
            filter_results(bandwidth_results, [&](const Result& result) {
                return result.method == cell_results.front()->method &&
                       result.traffic_pattern == cell_results.front()->traffic_pattern &&
                       is_destination_gpu(result) == is_destination_gpu(*cell_results.front());
            });
        value_cells.front().shade_intensity = comparable_results.size() > 1
                                                  ? ShadingScale(comparable_results)(cell_results)
                                                  : std::nullopt;
        return value_cells;
    };
    return {"H2D and D2H bandwidth",
            "GB/s per direction and % of the theoretical peak; pinned memory, " +
                format_size_range(bandwidth_results),
            build_pivot_table(sort_by_method(bandwidth_results),
                              {.label_columns = {{"", Align::left},
                                                 {"memory", Align::left},
                                                 {"link", Align::left},
                                                 {"peak"},
                                                 {"method", Align::left}},
                               .get_row_labels = get_row_labels,
                               .get_column_label = get_traffic_label,
                               .build_cells = build_cells})};
}

Section build_other_memory_section(ResultSelection bandwidth_results, const PathLimits& limits) {
    std::ranges::stable_sort(bandwidth_results, {}, [](const Result* result) {
        return std::pair(result->traffic_pattern == TrafficPattern::duplex,
                         !is_destination_gpu(*result));
    });
    const auto get_column_label = [](const Result& result) {
        return format_identifier(result.memory) +
               (result.method == Method::kernel ? ", kernel" : "");
    };
    Section section{"H2D and D2H bandwidth, other host memory types",
                    "GB/s and % of the theoretical peak; " + format_size_range(bandwidth_results),
                    build_pivot_table(bandwidth_results,
                                      {.label_columns = {{"", Align::left}, {"", Align::left}},
                                       .get_row_labels =
                                           [](const Result& result) {
                                               return RowLabels{get_gpu_endpoint(result),
                                                                get_traffic_label(result)};
                                           },
                                       .get_column_label = get_column_label,
                                       .build_cells = make_percentage_builder(limits)})};
    if (const auto staged_results =
            filter_measured(filter_results(bandwidth_results, &Result::memory, MemoryKind::staged));
        !staged_results.empty()) {
        section.notes.emplace_back(
            "Staged: pageable memory, copied through pinned buffers by " +
                format_count(staged_results.front()->thread_count, "thread") + ".",
            TextStyle::faint);
    }
    return section;
}

Section build_host_latency_section(const ResultSelection& results) {
    const auto get_column_label = [](const Result& result) {
        return result.metric == Metric::copy_latency ? "small copy " + get_traffic_label(result)
                                                     : std::string("kernel load from host memory");
    };
    return {"H2D and D2H latency", "µs",
            build_pivot_table(
                filter_results(results, &Result::unit, Unit::nanoseconds),
                {.label_columns = {{"", Align::left}},
                 .get_row_labels =
                     [](const Result& result) { return RowLabels{get_gpu_endpoint(result)}; },
                 .get_column_label = get_column_label,
                 .build_cells = make_microsecond_cells})};
}

}  // namespace

Document build_host_device_sections(const Run& run, const PathLimits& limits) {
    Document document;
    const auto results = select_probe_results(run, ProbeId::host_device);
    const auto bandwidth_results = filter_results(results, [](const Result& result) {
        return result.metric == Metric::copy && result.traffic_pattern != TrafficPattern::strided;
    });
    const auto common_size_results = filter_most_common_size(bandwidth_results);
    add_section(document, build_pinned_section(filter_results(common_size_results, &Result::memory,
                                                              MemoryKind::pinned),
                                               limits));
    const auto other_memory_results = filter_results(common_size_results, [](const Result& result) {
        return result.memory != MemoryKind::pinned;
    });
    add_section(document, build_other_memory_section(other_memory_results, limits));
    add_section(document, build_host_latency_section(results));
    for (const auto& sweep_results : group_results(bandwidth_results, [](const Result& result) {
             return std::pair(result.memory, result.traffic_pattern);
         })) {
        const auto& first_result = *sweep_results.front();
        const auto title =
            "H2D and D2H bandwidth by size, " + format_identifier(first_result.memory) +
            (first_result.traffic_pattern == TrafficPattern::duplex ? ", bidirectional" : "");
        const auto link_groups = group_by_peak(sweep_results, limits);
        for (const auto& link_group : link_groups) {
            add_sweep_section(
                document, title + (link_groups.size() > 1 ? format_link_suffix(link_group) : ""),
                link_group, get_method_direction_label, limits);
        }
    }
    const auto link_groups = group_by_peak(
        filter_results(results, &Result::traffic_pattern, TrafficPattern::strided), limits);
    for (const auto& link_group : link_groups) {
        add_strided_section(document,
                            "H2D and D2H bandwidth, strided" +
                                (link_groups.size() > 1 ? format_link_suffix(link_group) : ""),
                            link_group, get_method_direction_label, limits);
    }
    return document;
}

}  // namespace linkmeter
