#include <fmt/format.h>

#include <algorithm>

#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Returns the description of the case if there is one result, or else the result count per probe.
std::string format_result_subject(const ResultSelection& results) {
    if (results.size() == 1 && results.front()->metric != Metric::none) {
        return describe_case(*results.front());
    }
    std::vector<std::string> probe_labels;
    for (const auto& probe_results : group_results(results, &Result::probe)) {
        const bool is_whole_probe = probe_results.front()->metric == Metric::none;
        probe_labels.push_back(
            get_name(probe_results.front()->probe) +
            (is_whole_probe ? "" : " (" + format_count(probe_results.size(), "result") + ")"));
    }
    return join_strings(probe_labels, ", ");
}

Section build_unmeasured_section(const Run& run) {
    auto unmeasured_results =
        filter_results(select_all_results(run), [](const Result& result) { return !result.value; });
    std::ranges::stable_partition(
        unmeasured_results, [](const Result* result) { return result->status != Status::skipped; });
    Section section{.title = "Not measured", .table = make_key_value_table()};
    const auto get_cause_key = [](const Result& result) {
        return std::pair(result.status, result.reason.message);
    };
    for (const auto& cause_results : group_results(unmeasured_results, get_cause_key)) {
        const auto& first_result = *cause_results.front();
        section.table.rows.push_back(
            {{format_identifier(get_name(first_result.status)),
              first_result.status == Status::skipped ? TextStyle::faint : TextStyle::bad},
             fmt::format("{}: {}",
                         first_result.is_stalled ? describe_case(first_result)
                                                 : format_result_subject(cause_results),
                         first_result.reason.message)});
    }
    return section;
}

void add_over_peak_notes(std::vector<Cell>& notes, const ResultSelection& measured_results,
                         const PathLimits& limits) {
    const auto over_peak_results = filter_results(measured_results, [&](const Result& result) {
        return result.unit == Unit::gigabytes_per_second &&
               exceeds_peak(*result.value, limits.get_limit(result));
    });
    for (const auto& link_results : group_results(over_peak_results, [&](const Result& result) {
             return limits.get_limit(result).bottleneck_description;
         })) {
        const auto limit = limits.get_limit(*link_results.front());
        notes.emplace_back(
            fmt::format("{}: measured up to {} GB/s, above the {} GB/s theoretical peak of {}. {}.",
                        format_result_subject(link_results),
                        format_value(std::ranges::max(get_values(link_results))),
                        format_path_peak(limit), limit.bottleneck_description,
                        limit.is_confirmed
                            ? "The measurement is invalid"
                            : "The data probably uses a link that is missing from the topology"),
            limit.is_confirmed ? TextStyle::bad : TextStyle::warning);
    }
}

Section build_notes_section(const Run& run, const PathLimits& limits) {
    Section section{.title = "Notes", .notes = {run.notes.begin(), run.notes.end()}};
    const auto measured_results = filter_measured(select_all_results(run));
    add_over_peak_notes(section.notes, measured_results, limits);
    const auto unconfirmed_placement_results =
        filter_results(measured_results, [](const Result& result) {
            return result.probe != ProbeId::host_memory && !result.page_placement.empty() &&
                   result.page_placement != placement_confirmed;
        });
    for (const auto& placement_results :
         group_results(unconfirmed_placement_results, [](const Result& result) {
             return std::pair(get_host_endpoint(result), result.page_placement);
         })) {
        section.notes.emplace_back(fmt::format("NUMA placement on {} was not confirmed for {}: {}.",
                                               get_host_endpoint(*placement_results.front()),
                                               format_result_subject(placement_results),
                                               placement_results.front()->page_placement),
                                   TextStyle::warning);
    }
    if (run.is_shared) {
        section.notes.emplace_back(
            "This run did not have exclusive use of the node, so it cannot be used as a baseline.");
    }
    if (run.is_simulated) {
        section.notes.emplace_back(simulated_note, TextStyle::warning);
    }
    return section;
}

}  // namespace

Document build_caveat_sections(const Run& run, const PathLimits& limits) {
    Document document;
    add_section(document, build_unmeasured_section(run));
    if (auto section = build_notes_section(run, limits); !section.notes.empty()) {
        document.push_back(std::move(section));
    }
    return document;
}

}  // namespace linkmeter
