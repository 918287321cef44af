#include <fmt/format.h>

#include <algorithm>

#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Joins the texts of (value, text) pairs. A value of 0 means that the runtime did not report the
/// property, so its text is omitted.
std::string join_known_properties(const std::vector<std::pair<double, std::string>>& properties) {
    std::vector<std::string> known_properties;
    for (const auto& [amount, text] : properties) {
        if (amount > 0) {
            known_properties.push_back(text);
        }
    }
    return join_strings(known_properties, ", ");
}

Section build_gpu_spec_section(const std::vector<const Gpu*>& gpus) {
    const auto& spec = *gpus.front()->spec;
    std::vector<std::string> ordinal_labels;
    ordinal_labels.reserve(gpus.size());
    for (const auto* gpu : gpus) {
        ordinal_labels.push_back(
            fmt::format("{} = {}", gpu->id, gpu->ordinal ? std::to_string(*gpu->ordinal) : "?"));
    }
    const auto format_peak_property = [](std::optional<double> value, double scale,
                                         const char* unit) {
        return std::pair(value.value_or(0), format_value(value.value_or(0) * scale) + unit);
    };
    const std::vector<std::pair<const char*, std::string>> property_rows{
        {"Compute",
         join_known_properties(
             {{spec.sm_count,
               fmt::format("{} SMs at {} MHz", spec.sm_count, format_value(spec.clock_mhz))},
              {spec.copy_engine_count, format_count(spec.copy_engine_count, "copy engine")}})},
        {"Per SM",
         join_known_properties(
             {{spec.blocks_per_sm, format_count(spec.blocks_per_sm, "block")},
              {spec.threads_per_sm, format_value(spec.threads_per_sm) + " threads"},
              {spec.shared_bytes_per_sm,
               format_size(spec.shared_bytes_per_sm) + " of shared memory"},
              {spec.registers_per_sm, format_value(spec.registers_per_sm) + " registers"}})},
        {"Memory", join_known_properties(
                       {{spec.memory_bytes, format_size(spec.memory_bytes)},
                        {spec.memory_bus_bits,
                         fmt::format("{} bits at {} MHz", format_value(spec.memory_bus_bits),
                                     format_value(spec.memory_clock_mhz))},
                        {spec.l2_bytes, format_size(spec.l2_bytes) + " of L2"}})},
        {"Peaks",
         join_known_properties({format_peak_property(spec.memory_peak, 1, " GB/s"),
                                format_peak_property(spec.fp32_peak, 1e-3, " TFLOP/s FP32"),
                                format_peak_property(spec.fp64_peak, 1e-3, " TFLOP/s FP64")})},
        {"Device index", "in this job, " + join_strings(ordinal_labels, ", ")}};
    Section section{.title = gpus.front()->name,
                    .subtitle = spec.architecture + (gpus.front()->partitions.empty()
                                                         ? ""
                                                         : "; measured MIG instance or partition"),
                    .table = make_key_value_table()};
    for (const auto& [label, text] : property_rows) {
        if (!text.empty()) {
            section.table.rows.push_back({{label, TextStyle::faint}, text});
        }
    }
    return section;
}

Document build_gpu_spec_sections(const Machine& machine) {
    std::vector<std::vector<const Gpu*>> gpu_groups;
    for (const auto& gpu : machine.gpus) {
        if (!gpu.spec || gpu.state == GpuState::ignored) {
            continue;
        }
        const auto gpu_group = std::ranges::find_if(gpu_groups, [&](const auto& existing_group) {
            return existing_group.front()->name == gpu.name &&
                   existing_group.front()->spec == gpu.spec;
        });
        (gpu_group == gpu_groups.end() ? gpu_groups.emplace_back() : *gpu_group).push_back(&gpu);
    }
    Document document;
    for (const auto& gpu_group : gpu_groups) {
        add_section(document, build_gpu_spec_section(gpu_group));
    }
    return document;
}

std::string get_gpu_metric_heading(const Result& result) {
    switch (result.metric.get_enumerator()) {
        case Metric::memory_latency:
            return (result.variant.empty() ? "memory" : result.variant) + " latency";
        case Metric::copy:
            return get_method_label(result) + " copy";
        case Metric::fp32:
            return "FP32";
        case Metric::fp64:
            return "FP64";
        case Metric::launch_latency:
            return "launch";
        case Metric::launch_sync_latency:
            return "launch + sync";
        case Metric::sync_latency:
            return "idle sync";
        default:
            return get_name(result.metric);
    }
}

}  // namespace

Document build_gpu_sections(const Run& run, const PathLimits& limits) {
    const auto results = select_probe_results(run, ProbeId::gpu);
    if (results.empty()) {
        return {};
    }
    auto document = build_gpu_spec_sections(run.machine);
    const auto get_row_labels = [&](const Result& result) {
        return RowLabels{result.source, format_size(result.bytes),
                         format_path_peak(limits.get_limit(result))};
    };
    add_section(
        document,
        {"GPU memory", "GB/s and % of the theoretical peak; a copy counts bytes read plus written",
         build_pivot_table(filter_results(results, &Result::unit, Unit::gigabytes_per_second),
                           {.label_columns = {{"", Align::left}, {"working set"}, {"peak"}},
                            .get_row_labels = get_row_labels,
                            .get_column_label = get_gpu_metric_heading,
                            .build_cells = make_percentage_builder(limits)})});
    const auto build_cells = [&](const ResultSelection& cell_results) {
        return cell_results.front()->unit == Unit::nanoseconds
                   ? make_value_cells(cell_results)
                   : make_percentage_builder(limits)(cell_results);
    };
    auto non_bandwidth_results = filter_results(
        results, [](const Result& result) { return result.unit != Unit::gigabytes_per_second; });
    std::ranges::stable_sort(non_bandwidth_results, {}, &Result::unit);
    add_section(
        document,
        {"GPU compute and latency", "GFLOP/s and % of the theoretical peak; latency in ns",
         build_pivot_table(
             non_bandwidth_results,
             {.label_columns = {{"", Align::left}},
              .get_row_labels = [](const Result& result) { return RowLabels{result.source}; },
              .get_column_label = get_gpu_metric_heading,
              .build_cells = build_cells})});
    return document;
}

}  // namespace linkmeter
