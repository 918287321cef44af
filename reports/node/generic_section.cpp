#include <fmt/format.h>

#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Joins the fields that identify a case and have no column of their own.
std::string format_case_parameters(const Result& result) {
    const bool has_separate_executor = !result.executor.empty() &&
                                       result.executor != result.source &&
                                       result.executor != result.destination;
    std::vector<std::string> parameters{
        format_identifier(result.method),
        format_identifier(result.memory),
        result.traffic_pattern == TrafficPattern::single
            ? ""
            : format_identifier(result.traffic_pattern),
        result.variant,
        has_separate_executor ? fmt::format("on {}", result.executor) : "",
        result.thread_count > 0 ? format_count(result.thread_count, "thread") : "",
        result.cpus.empty() ? "" : "CPUs " + result.cpus,
        result.reuse_count > 0 ? format_count(result.reuse_count, "read") : "",
        result.runtime_setting,
        result.concurrency_group > 0 ? fmt::format("group {}", result.concurrency_group) : ""};
    std::erase(parameters, "");
    return join_strings(parameters, ", ");
}

Row build_generic_row(const Result& result, const PathLimits& limits) {
    const auto limit = limits.get_limit(result);
    const auto value_cells = make_percentage_builder(limits)({&result});
    return {result.source == result.destination || result.destination.empty()
                ? result.source.get_name()
                : fmt::format("{} -> {}", result.source, result.destination),
            format_identifier(result.metric),
            format_case_parameters(result),
            result.bytes > 0 ? format_size(result.bytes) : "",
            get_name(result.unit),
            limit.theoretical_peak ? format_path_peak(limit) : "",
            value_cells.front(),
            value_cells.back()};
}

}  // namespace

Section build_generic_section(const ResultSelection& results, const PathLimits& limits) {
    Table table{.columns = {{"path", Align::left},
                            {"metric", Align::left},
                            {"parameters", Align::left},
                            {"size"},
                            {"unit", Align::left},
                            {"peak"},
                            {"value"},
                            {}}};
    for (const auto* result : results) {
        table.rows.push_back(build_generic_row(*result, limits));
    }
    return {.title = "Results of " + get_name(results.front()->probe),
            .table = remove_empty_columns(std::move(table))};
}

}  // namespace linkmeter
