#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "model/component_id.hpp"
#include "reports/advice/strategy_sections.hpp"
#include "reports/charts/chart_data.hpp"
#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// The source, the destination, and whether the traffic is bidirectional.
using MigrationKey = std::tuple<ComponentId, ComponentId, bool>;

MigrationKey get_migration_key(const Result& result) {
    return {result.source, result.destination, result.traffic_pattern == TrafficPattern::duplex};
}

std::string get_migration_label(const Result& result) {
    return fmt::format("{} to {}{}", result.source, result.destination,
                       result.traffic_pattern == TrafficPattern::duplex ? ", bidirectional" : "");
}

bool is_explicit_copy(const Result& result) {
    return result.method == Method::copy_engine;
}

std::string get_data_movement_label(const Result& result) {
    return is_explicit_copy(result) ? "explicit" : get_name(result.method);
}

std::string format_runtime_setting_suffix(const ResultSelection& results) {
    const auto first_with_setting = std::ranges::find_if(
        results, [](const Result* result) { return !result->runtime_setting.empty(); });
    return first_with_setting == results.end() ? "" : ", " + (*first_with_setting)->runtime_setting;
}

/// Returns a builder of two cells: the bandwidth, prefixed with "~" if no page migrated, and the
/// bandwidth as a percentage of the explicit copy with the same endpoints and size. For an explicit
/// copy, the percentage is relative to the theoretical peak.
CellBuilder make_explicit_ratio_builder(const ResultSelection& explicit_copies,
                                        const PathLimits& limits) {
    std::map<std::pair<std::size_t, MigrationKey>, double> explicit_bandwidths;
    for (const auto* explicit_copy : filter_measured(explicit_copies)) {
        explicit_bandwidths.emplace(
            std::pair(explicit_copy->bytes, get_migration_key(*explicit_copy)),
            *explicit_copy->value);
    }
    return [explicit_bandwidths = std::move(explicit_bandwidths),
            &limits](const ResultSelection& cell_results) -> Row {
        const auto& result = *cell_results.front();
        if (is_explicit_copy(result)) {
            return make_percentage_builder(limits)(cell_results);
        }
        const auto explicit_bandwidth =
            explicit_bandwidths.find({result.bytes, get_migration_key(result)});
        Row row{make_value_cell(cell_results), {}};
        row[0].text.insert(0, result.page_migration == pages_stayed ? "~" : "");
        if (result.value && explicit_bandwidth != explicit_bandwidths.end()) {
            row[1] = {fmt::format("{:.0f}%", 100 * *result.value / explicit_bandwidth->second),
                      TextStyle::faint};
        }
        return row;
    };
}

void add_page_note(Section& section, const ResultSelection& results) {
    const auto has_page_state = [&](const char* page_state) {
        return !filter_results(results, &Result::page_migration, page_state).empty();
    };
    if (has_page_state(pages_stayed)) {
        section.notes.emplace_back("~ The pages did not migrate and were accessed remotely.",
                                   TextStyle::faint);
    } else if (has_page_state(pages_moved)) {
        section.notes.emplace_back(
            "The pages migrated in every case that was large enough to detect it.",
            TextStyle::faint);
    }
}

bool has_line_segment(const LineChart& chart) {
    return std::ranges::any_of(chart.curves,
                               [](const Curve& curve) { return curve.points.size() > 1; });
}

Section build_paging_bandwidth_section(ResultSelection paging_results,
                                       const ResultSelection& explicit_copies,
                                       const PathLimits& limits) {
    const auto setting_suffix = format_runtime_setting_suffix(paging_results);
    paging_results.insert(paging_results.begin(), explicit_copies.begin(), explicit_copies.end());
    ResultSelection sorted_results;
    for (const auto& migration_results : group_results(paging_results, get_migration_key)) {
        sorted_results.insert(sorted_results.end(), migration_results.begin(),
                              migration_results.end());
    }
    const auto get_row_labels = [](const Result& result) {
        return RowLabels{get_migration_label(result), format_size(result.bytes)};
    };
    const auto build_cells = make_explicit_ratio_builder(explicit_copies, limits);
    Section section{
        "Unified memory" + setting_suffix,
        "GB/s; explicit copy as % of the theoretical peak, paging as % of explicit copy",
        build_pivot_table(sorted_results, {.label_columns = {{"", Align::left}, {"size"}},
                                           .get_row_labels = get_row_labels,
                                           .get_column_label = get_data_movement_label,
                                           .build_cells = build_cells})};
    add_page_note(section, paging_results);
    // There can be hundreds of (source, destination) pairs. Plot only the first two between the
    // host and a GPU, and the first two between GPUs.
    const auto is_peer_path = [](const Result& result) {
        return result.source.is_gpu() && result.destination.is_gpu();
    };
    for (const auto& host_or_peer_results : group_results(
             filter_results(sorted_results, &Result::traffic_pattern, TrafficPattern::single),
             is_peer_path)) {
        auto results_by_migration = group_results(host_or_peer_results, get_migration_key);
        results_by_migration.resize(std::min<std::size_t>(results_by_migration.size(), 2));
        for (const auto& migration_results : results_by_migration) {
            auto chart = build_size_chart(get_migration_label(*migration_results.front()),
                                          migration_results, get_data_movement_label);
            chart.horizontal_lines = build_peak_lines(migration_results, limits);
            if (has_line_segment(chart)) {
                section.figures.emplace_back(std::move(chart));
            }
        }
    }
    return section;
}

std::string get_paging_variant_label(const Result& result) {
    if (result.memory == MemoryKind::system) {
        return "system-allocated memory";
    }
    if (result.variant == variants::stay_on_host) {
        return "preferred location: host; accessed by the GPU";
    }
    if (result.variant == variants::read_mostly) {
        return result.metric == Metric::read ? "read-mostly, subsequent CPU read" : "read-mostly";
    }
    return "page faults by " + format_count(result.thread_count, "CPU thread");
}

Section build_paging_variant_section(const ResultSelection& results,
                                     const ResultSelection& explicit_copies,
                                     const PathLimits& limits) {
    const auto get_row_labels = [](const Result& result) {
        return RowLabels{result.source == result.destination ? result.source.get_name()
                                                             : get_migration_label(result),
                         get_paging_variant_label(result), format_size(result.bytes)};
    };
    const auto build_cells = make_explicit_ratio_builder(explicit_copies, limits);
    Section section{
        "Demand paging: threads, memory advice and system memory" +
            format_runtime_setting_suffix(results),
        "GB/s and % of explicit copy",
        build_pivot_table(
            results, {.label_columns = {{"", Align::left}, {"", Align::left}, {"size"}},
                      .get_row_labels = get_row_labels,
                      .get_column_label = [](const Result&) { return std::string("bandwidth"); },
                      .build_cells = build_cells})};
    add_page_note(section, results);
    return section;
}

Section build_paging_latency_section(const ResultSelection& results) {
    const auto get_row_labels = [](const Result& result) {
        const bool is_page_fault = result.metric == Metric::fault_latency;
        return RowLabels{
            is_page_fault ? get_migration_label(result)
                          : fmt::format("{} and {}", result.source, result.destination),
            std::string(!is_page_fault ? "single-page ping-pong, including kernel launches"
                        : result.page_migration == pages_stayed ? "one load, no migration"
                                                                : "one page fault")};
    };
    return {"Unified memory latency" + format_runtime_setting_suffix(results), "",
            build_pivot_table(results,
                              {.label_columns = {{"", Align::left}, {"", Align::left}},
                               .get_row_labels = get_row_labels,
                               .get_column_label = [](const Result&) { return std::string("µs"); },
                               .build_cells = make_microsecond_cells})};
}

/// Plots the measured times on which one GPU's strategy advice is based.
std::vector<Figure> build_strategy_charts(const ResultSelection& time_results) {
    std::vector<Figure> figures;
    for (const auto& pattern_results : group_results(time_results, &Result::traffic_pattern)) {
        auto chart =
            build_size_chart(pattern_results.front()->traffic_pattern == TrafficPattern::new_buffers
                                 ? "New buffers, read once"
                                 : "Reused buffers, read once",
                             pattern_results, [](const Result& result) {
                                 return trim_whitespace(format_identifier(result.variant) + " " +
                                                        result.runtime_setting);
                             });
        chart.y_axis.label = "µs; lower is better";
        for (auto& curve : chart.curves) {
            std::ranges::for_each(curve.points, [](Point& point) { point.y *= 1e-3; });
        }
        if (has_line_segment(chart)) {
            figures.emplace_back(std::move(chart));
        }
    }
    return figures;
}

}  // namespace

Document build_unified_memory_sections(const Run& run, const PathLimits& limits) {
    Document document;
    const auto probe_results = select_probe_results(run, ProbeId::unified_memory);
    auto results = filter_results(probe_results, [](const Result& result) {
        return result.metric != Metric::total_time && result.status != Status::skipped;
    });
    const auto explicit_copies = filter_results(results, is_explicit_copy);
    std::erase_if(results, [](const Result* result) { return is_explicit_copy(*result); });
    const auto is_default_variant = [](const Result& result) {
        return result.memory == MemoryKind::managed && result.variant.empty() &&
               result.thread_count <= 1;
    };
    for (const auto& setting_results : group_results(results, &Result::runtime_setting)) {
        const auto bandwidth_results =
            filter_results(setting_results, &Result::unit, Unit::gigabytes_per_second);
        add_section(document, build_paging_bandwidth_section(
                                  filter_results(bandwidth_results, is_default_variant),
                                  explicit_copies, limits));
        add_section(document,
                    build_paging_variant_section(
                        filter_results(bandwidth_results, std::not_fn(is_default_variant)),
                        explicit_copies, limits));
        add_section(document, build_paging_latency_section(filter_results(
                                  setting_results, &Result::unit, Unit::nanoseconds)));
    }
    const auto single_read_results = filter_results(probe_results, [](const Result& result) {
        return result.reuse_count == 1 && result.metric == Metric::total_time;
    });
    add_strategy_sections(document, compute_strategy_advice(run), [&](const std::string& gpu_id) {
        return build_strategy_charts(
            filter_results(single_read_results, &Result::destination, gpu_id));
    });
    return document;
}

}  // namespace linkmeter
