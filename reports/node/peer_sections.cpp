#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/component_id.hpp"
#include "reports/charts/chart_data.hpp"
#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "reports/node/sweep_sections.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Returns how the data was moved, such as "engine push" or "kernel push, bidirectional".
std::string get_peer_method_label(const Result& result) {
    if (result.memory == MemoryKind::staged) {
        return "staged through host memory";
    }
    if (result.unit == Unit::nanoseconds) {
        return result.metric == Metric::copy_latency ? "small copy" : "kernel load";
    }
    return trim_whitespace(get_method_label(result) + " " + result.variant) +
           (result.traffic_pattern == TrafficPattern::duplex ? ", bidirectional" : "");
}

auto make_peer_sort_key(const Result& result) {
    return std::tuple(result.unit == Unit::nanoseconds, result.memory == MemoryKind::staged,
                      result.traffic_pattern == TrafficPattern::duplex,
                      result.variant == variants::pull, result.method.get_view());
}

/// Aggregates the GPU pairs with the same method label and link type into one row.
Section build_peer_summary(const ResultSelection& bandwidth_results, const PathLimits& limits) {
    Section section{"P2P bandwidth", "GB/s per direction and % of the theoretical peak; " +
                                         format_size_range(bandwidth_results)};
    section.table.columns = {
        {"", Align::left}, {"link", Align::left}, {"peak"}, {"paths"}, {"slowest"}, {"median"}, {},
        {"fastest"}};
    const auto get_group_key = [&](const Result& result) {
        const auto limit = limits.get_limit(result);
        return std::tuple(get_peer_method_label(result), limit.bottleneck_description,
                          format_path_peak(limit));
    };
    for (const auto& row_results :
         group_results(filter_measured(bandwidth_results), get_group_key)) {
        const auto limit = limits.get_limit(*row_results.front());
        const auto values = get_values(row_results);
        section.table.rows.push_back(
            {get_peer_method_label(*row_results.front()), limit.bottleneck_description,
             format_path_peak(limit), std::to_string(row_results.size()),
             format_value(std::ranges::min(values)), format_value(compute_median(values)),
             make_percentage_cell(compute_median(values), limit),
             format_value(std::ranges::max(values))});
    }
    return section;
}

Section build_peer_matrix(const ResultSelection& results, const PathLimits& limits) {
    const auto compare_ids = [](const ComponentId& left, const ComponentId& right) {
        return make_id_sort_key(left) < make_id_sort_key(right);
    };
    std::set<ComponentId, decltype(compare_ids)> gpu_ids;
    for (const auto* result : results) {
        gpu_ids.insert({result->source, result->destination});
    }
    const bool is_latency = results.front()->unit == Unit::nanoseconds;
    const bool is_small_matrix = gpu_ids.size() <= 8;
    const bool should_show_percentages = is_small_matrix && !is_latency;
    const ShadingScale shading_scale(results);
    Section section{
        (is_latency ? "P2P latency, " : "P2P bandwidth, ") +
            get_peer_method_label(*results.front()),
        fmt::format("{}; rows are sources, columns are destinations", is_latency ? "µs" : "GB/s")};
    section.table.columns = {{"", Align::left}};
    // A large matrix fits the page only with bare GPU numbers as headings.
    constexpr auto gpu_prefix_length = std::string_view("gpu").size();
    for (const auto& destination_id : gpu_ids) {
        section.table.columns.push_back({destination_id.get_name().substr(
            is_small_matrix || !destination_id.is_gpu() ? 0 : gpu_prefix_length)});
        section.table.columns.resize(section.table.columns.size() +
                                     (should_show_percentages ? 1 : 0));
    }
    for (const auto& source_id : gpu_ids) {
        auto& row = section.table.rows.emplace_back(Row{source_id});
        const auto source_results = filter_results(results, &Result::source, source_id);
        for (const auto& destination_id : gpu_ids) {
            const auto pair_results =
                filter_results(source_results, &Result::destination, destination_id);
            row.push_back(pair_results.empty() ? Cell()
                                               : make_microsecond_cells(pair_results).front());
            row.back().shade_intensity = shading_scale(pair_results);
            if (should_show_percentages) {
                row.push_back(make_percentage_builder(limits)(pair_results).back());
            }
        }
    }
    return section;
}

void add_concurrent_peer_sections(Document& document, const ResultSelection& results,
                                  const PathLimits& limits) {
    const std::set concurrent_patterns{TrafficPattern::fan_out, TrafficPattern::fan_in,
                                       TrafficPattern::ring, TrafficPattern::all_to_all};
    auto concurrent_results = filter_results(results, [&](const Result& result) {
        return concurrent_patterns.contains(result.traffic_pattern.get_enumerator());
    });
    const auto get_row_gpu_id = [](const Result& result) {
        return result.traffic_pattern == TrafficPattern::fan_in ? result.destination
                                                                : result.source;
    };
    for (const auto& method_results : group_results(
             filter_measured(concurrent_results).empty() ? ResultSelection{} : concurrent_results,
             get_method_label)) {
        const PivotLayout layout{
            .label_columns = {{"", Align::left}},
            .get_row_labels =
                [&](const Result& result) { return RowLabels{get_row_gpu_id(result)}; },
            .get_column_label =
                [](const Result& result) {
                    return format_identifier(result.traffic_pattern) +
                           (result.variant == variants::pull ? ", pull" : "");
                },
            .build_cells = make_total_percentage_builder(limits)};
        add_section(document,
                    {"Concurrent P2P, " + get_method_label(*method_results.front()),
                     "GB/s sent per GPU (fan in: received) and % of its links' total peak",
                     build_pivot_table(method_results, layout)});
    }
}

}  // namespace

Document build_peer_sections(const Run& run, const PathLimits& limits) {
    Document document;
    const auto results = select_probe_results(run, ProbeId::peer);
    const auto pairwise_results =
        sort_results(filter_results(results,
                                    [](const Result& result) {
                                        return result.traffic_pattern == TrafficPattern::single ||
                                               result.traffic_pattern == TrafficPattern::duplex;
                                    }),
                     make_peer_sort_key);
    const auto bandwidth_results = filter_results(pairwise_results, &Result::metric, Metric::copy);
    const auto direct_results = filter_results(bandwidth_results, [](const Result& result) {
        return result.memory != MemoryKind::staged;
    });
    auto common_size_results = filter_most_common_size(direct_results);
    std::ranges::copy(filter_most_common_size(
                          filter_results(bandwidth_results, &Result::memory, MemoryKind::staged)),
                      std::back_inserter(common_size_results));
    add_section(document, build_peer_summary(common_size_results, limits));

    std::ranges::copy(filter_results(pairwise_results, &Result::unit, Unit::nanoseconds),
                      std::back_inserter(common_size_results));
    for (const auto& matrix_results : group_results(common_size_results, get_peer_method_label)) {
        if (std::ranges::count(matrix_results, Status::skipped, &Result::status) <
            std::ssize(matrix_results)) {
            add_section(document, build_peer_matrix(matrix_results, limits));
        }
    }
    add_concurrent_peer_sections(document, results, limits);

    for (const auto& link_group :
         group_by_peak(filter_measured(filter_results(direct_results, &Result::traffic_pattern,
                                                      TrafficPattern::single)),
                       limits)) {
        add_sweep_section(document, "P2P bandwidth by size" + format_link_suffix(link_group),
                          link_group, get_peer_method_label, limits);
    }
    for (const auto& link_group :
         group_by_peak(filter_measured(filter_results(results, &Result::traffic_pattern,
                                                      TrafficPattern::strided)),
                       limits)) {
        add_strided_section(document, "P2P bandwidth, strided" + format_link_suffix(link_group),
                            link_group, get_method_label, limits);
    }
    return document;
}

}  // namespace linkmeter
