#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/imported.hpp"
#include "reports/document/labels.hpp"
#include "reports/document/pivot_table.hpp"
#include "reports/node/node_sections.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

Row build_sampling_row(const ResultSelection& probe_results) {
    std::vector<double> sample_counts;
    std::vector<double> spreads;
    std::set<std::string> timers;
    for (const auto* result : probe_results) {
        if (result->sample_count > 0) {
            sample_counts.push_back(result->sample_count);
        }
        if (result->spread) {
            spreads.push_back(*result->spread);
        }
        timers.insert(result->timer);
    }
    timers.erase("");
    return {get_name(probe_results.front()->probe),
            std::to_string(probe_results.size()),
            std::to_string(std::ranges::count(probe_results, true, &Result::is_verified)),
            sample_counts.empty() ? "-" : fmt::format("{:.0f}", compute_median(sample_counts)),
            spreads.empty() ? "-" : fmt::format("{:.1f}%", 100 * compute_median(spreads)),
            join_strings({timers.begin(), timers.end()}, ", ")};
}

Section build_sampling_section(const Run& run) {
    Section section{
        .title = "Measurement method",
        .subtitle = "Samples and spread (interquartile range / median) are medians per probe",
        .table = {.columns = {{"probe", Align::left},
                              {"results"},
                              {"verified"},
                              {"samples"},
                              {"spread"},
                              {"timer", Align::left}}},
        .notes = {"GB/s is 10^9 bytes per second, in one direction. Sizes use binary units. The "
                  "peak is the theoretical peak of the slowest link on the path, before protocol "
                  "overhead. The method \"engine\" is the GPU's copy engine (DMA)."}};
    const auto measured_results = filter_measured(select_all_results(run));
    for (const auto& probe_results : group_results(measured_results, &Result::probe)) {
        section.table.rows.push_back(build_sampling_row(probe_results));
    }
    if (is_imported(run)) {
        section.notes.emplace_back(
            "These results were imported from another tool, which uses its own method.");
    } else if (!filter_results(measured_results, &Result::timer, device_timer).empty()) {
        section.notes.emplace_back(
            "Work timed on the device is enqueued before it is released, so launch overhead is "
            "excluded and concurrent transfers start together. Sampling stops when the median "
            "is stable. Data is verified outside the timed interval.");
    }
    return section;
}

Section build_versions_section(const Run& run) {
    Section section{.title = "Versions", .table = make_key_value_table()};
    for (const auto& [software_name, version] : run.versions) {
        section.table.rows.push_back(
            {{format_identifier(software_name), TextStyle::faint}, version});
    }
    return section;
}

}  // namespace

Document build_method_sections(const Run& run) {
    Document document;
    add_section(document, build_sampling_section(run));
    add_section(document, build_versions_section(run));
    return document;
}

}  // namespace linkmeter
