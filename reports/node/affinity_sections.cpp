#include <fmt/format.h>

#include <algorithm>

#include "analysis/query/placement_effect.hpp"
#include "reports/charts/chart_data.hpp"
#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

RowLabels get_gpu_row_labels(const Result& result) {
    return {get_gpu_endpoint(result)};
}

Section build_affinity_matrix(const Run& run, const ResultSelection& results,
                              const PathLimits& limits) {
    const bool should_show_percentages = group_results(results, get_host_endpoint).size() <= 6;
    const ShadingScale shading_scale(results);
    const auto build_cells = [&](const ResultSelection& cell_results) {
        const auto& result = *cell_results.front();
        const auto* gpu = run.machine.find_gpu(get_gpu_endpoint(result));
        const bool is_local_numa_node =
            gpu != nullptr &&
            std::ranges::count(gpu->numa_node_ids, get_host_endpoint(result).get_name()) > 0;
        auto row = should_show_percentages ? make_percentage_builder(limits)(cell_results)
                                           : make_value_cells(cell_results);
        row.front().text.insert(0, is_local_numa_node ? "*" : "");
        row.front().shade_intensity = shading_scale(cell_results);
        return row;
    };
    const auto& first_result = *results.front();
    return {fmt::format("NUMA affinity, {}, {}", get_direction_label(first_result),
                        format_identifier(first_result.method)),
            "GB/s by host NUMA node; * is local according to the firmware",
            build_pivot_table(results, {.label_columns = {{"", Align::left}},
                                        .get_row_labels = get_gpu_row_labels,
                                        .get_column_label = get_host_endpoint,
                                        .build_cells = build_cells})};
}

Section build_placement_effect_section(const Run& run,
                                       const std::vector<PlacementEffect>& effects) {
    Section section{"NUMA placement penalty", "H2D and D2H combined"};
    section.table.columns = {
        {"", Align::left}, {"fastest", Align::left}, {"slowest", Align::left}, {"ratio"}};
    std::vector<std::string> unaffected_gpu_ids;
    for (const auto& effect : effects) {
        if (!effect.is_significant) {
            unaffected_gpu_ids.push_back(effect.gpu_id);
            continue;
        }
        section.table.rows.push_back({effect.gpu_id, effect.fastest_numa_node_id,
                                      effect.slowest_numa_node_id,
                                      fmt::format("{:.2f} x", effect.bandwidth_ratio)});
        if (effect.contradicts_firmware) {
            section.notes.emplace_back(
                fmt::format(
                    "{} is fastest with {}, but the firmware reports {} as its local NUMA node.",
                    effect.gpu_id, effect.fastest_numa_node_id,
                    join_strings(run.machine.find_gpu(effect.gpu_id)->numa_node_ids, " and ")),
                TextStyle::warning);
        }
    }
    if (!unaffected_gpu_ids.empty()) {
        section.notes.emplace_back(fmt::format(
            "NUMA placement does not affect {} when it runs alone: all NUMA nodes are within 3%.",
            unaffected_gpu_ids.size() == effects.size() ? "any GPU"
                                                        : join_strings(unaffected_gpu_ids, ", ")));
    }
    return section;
}

/// Compares H2D copies by the CPU socket of the thread that calls the GPU runtime.
Section build_submitting_socket_section(const ResultSelection& results) {
    const auto get_column_label = [](const Result& result) {
        return (result.unit == Unit::nanoseconds ? "small copy, " : "pageable, ") + result.variant;
    };
    auto sorted_results = results;
    std::ranges::stable_sort(sorted_results, {}, &Result::unit);
    return {"CPU socket of the submitting thread",
            "H2D from local memory; pageable in GB/s, small copy in µs including synchronization",
            build_pivot_table(sorted_results, {.label_columns = {{"", Align::left}},
                                               .get_row_labels = get_gpu_row_labels,
                                               .get_column_label = get_column_label,
                                               .build_cells = make_microsecond_cells})};
}

Section build_concurrent_affinity_section(const ResultSelection& results,
                                          const PathLimits& limits) {
    PivotLayout layout{.label_columns = {{"", Align::left}},
                       .get_row_labels = get_gpu_row_labels,
                       .get_column_label =
                           [](const Result& result) {
                               return result.variant + ", " + get_direction_label(result);
                           },
                       .build_cells = make_percentage_builder(limits)};
    auto table = build_pivot_table(results, layout);
    layout.get_row_labels = [](const Result& /*any*/) { return RowLabels{"total"}; };
    layout.build_cells = make_total_percentage_builder(limits);
    table.rows.push_back(build_pivot_table(results, layout).rows.front());
    return {"All GPUs concurrently, " + format_identifier(results.front()->method),
            "GB/s and % of the theoretical peak; the total's peak counts shared links once", table};
}

}  // namespace

Document build_affinity_sections(const Run& run, const PathLimits& limits) {
    Document document;
    const auto results = select_probe_results(run, ProbeId::affinity);
    const auto single_transfer_results =
        filter_results(results, &Result::traffic_pattern, TrafficPattern::single);
    if (group_results(single_transfer_results, get_host_endpoint).size() == 1) {
        const std::string numa_node_id = get_host_endpoint(*single_transfer_results.front());
        document.push_back({"NUMA affinity",
                            "GB/s and % of the theoretical peak",
                            build_pivot_table(filter_results(single_transfer_results,
                                                             &Result::method, Method::copy_engine),
                                              {.label_columns = {{"", Align::left}},
                                               .get_row_labels = get_gpu_row_labels,
                                               .get_column_label = get_direction_label,
                                               .build_cells = make_percentage_builder(limits)}),
                            {"NUMA placement has no effect: " + numa_node_id +
                             " is the only available NUMA node."}});
    } else {
        for (const auto& matrix_results :
             group_results(single_transfer_results, [](const Result& result) {
                 return std::pair(result.method, is_destination_gpu(result));
             })) {
            add_section(document, build_affinity_matrix(run, matrix_results, limits));
        }
    }
    if (const auto effects = compute_placement_effects(run); !effects.empty()) {
        document.push_back(build_placement_effect_section(run, effects));
    }
    add_section(document, build_submitting_socket_section(filter_results(
                              results, &Result::traffic_pattern, TrafficPattern::submitter)));
    for (const auto& method_results :
         group_results(filter_results(results, &Result::traffic_pattern, TrafficPattern::all_gpus),
                       &Result::method)) {
        add_section(document, build_concurrent_affinity_section(method_results, limits));
    }
    return document;
}

}  // namespace linkmeter
