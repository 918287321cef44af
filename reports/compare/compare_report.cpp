#include "reports/compare/compare_report.hpp"

#include <fmt/core.h>

#include "analysis/inventory/node_changes.hpp"
#include "analysis/query/component_labels.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

Row build_rate_change_row(const RateChange& change) {
    const auto& result = change.later_result;
    const double later_value = result.value.value_or(0);
    return {change.label,
            {fmt::format("{:+.0f}%, {}", 100 * (later_value / change.earlier_value - 1),
                         change.is_worse ? "worse" : "better"),
             change.is_worse ? TextStyle::bad : TextStyle::good},
            format_value(change.earlier_value),
            format_value(later_value),
            {get_name(result.unit), TextStyle::faint},
            result.source == result.destination
                ? result.source.get_name()
                : fmt::format("{} -> {}", result.source, result.destination),
            std::to_string(change.case_count)};
}

std::string format_change_coverage(const RunChanges& changes) {
    auto text = changes.compared_count == 0
                    ? "The runs have no comparable measurement in common"
                    : "Compared: " + format_count(changes.compared_count, "measurement");
    if (changes.only_earlier_count + changes.only_later_count > 0) {
        text += fmt::format(". Only in the first run: {}. Only in the second: {}",
                            changes.only_earlier_count, changes.only_later_count);
    }
    return text + ".";
}

void add_change_sections(Document& document, const NodeComparison& comparison,
                         const RunPair& run_pair) {
    const auto& changes = run_pair.changes;
    const auto& earlier_run = comparison.nodes[run_pair.earlier_index].run;
    const auto& later_run = comparison.nodes[run_pair.later_index].run;
    std::size_t worse_count = 0;
    std::size_t better_count = 0;
    Section rates_section{.title = "Changed measurements",
                          .subtitle = "each row shows the case with the largest change",
                          .table = {.columns = {{"", Align::left},
                                                {"change"},
                                                {"before"},
                                                {"after"},
                                                {"unit", Align::left},
                                                {"route", Align::left},
                                                {"cases"}}}};
    for (const auto& change : changes.rate_changes) {
        (change.is_worse ? worse_count : better_count) += change.case_count;
        rates_section.table.rows.push_back(build_rate_change_row(change));
    }
    std::vector<std::string> summary{
        worse_count > 0 ? format_count(worse_count, "measurement") + " regressed" : "",
        better_count > 0 ? format_count(better_count, "measurement") + " improved" : "",
        changes.rate_changes.empty() && changes.compared_count > 0
            ? "no measurement changed by more than noise"
            : "",
        changes.descriptions.empty() ? "no other change was found"
                                     : format_count(changes.descriptions.size(), "other change")};
    std::erase(summary, "");
    Section banner_section{
        .title = fmt::format("Changes from {} to {}", comparison.node_names[run_pair.earlier_index],
                             format_node_label(comparison, run_pair.later_index)),
        .subtitle = join_strings(summary, "; "),
        .table = make_key_value_table(),
        .role = SectionRole::banner,
        .style = worse_count > 0                ? TextStyle::bad
                 : changes.descriptions.empty() ? TextStyle::plain
                                                : TextStyle::warning};
    for (const auto& description : changes.descriptions) {
        banner_section.table.rows.push_back({{"•", TextStyle::faint}, description});
    }
    if (!changes.suspect_component_ids.empty()) {
        const auto component_labels =
            format_component_labels(later_run.machine, changes.suspect_component_ids, ", ");
        banner_section.notes.emplace_back(
            "Components that would explain the regressions: " + component_labels + ".",
            TextStyle::strong);
    }
    banner_section.notes.emplace_back(format_change_coverage(changes), TextStyle::faint);
    if (is_reverse_chronological(earlier_run, later_run)) {
        banner_section.notes.emplace_back(
            "The second run is older than the first, so the changes are in reverse order.",
            TextStyle::warning);
    }
    document.push_back(std::move(banner_section));
    if (!changes.rate_changes.empty()) {
        document.push_back(std::move(rates_section));
    }
}

Section build_node_list_section(const NodeComparison& comparison) {
    Section section{.title = "Nodes", .table = make_key_value_table()};
    for (std::size_t i = 0; i < comparison.nodes.size(); ++i) {
        const auto& node = comparison.nodes[i];
        const bool is_published = node.origin == DataOrigin::published;
        section.table.rows.push_back(
            {{comparison.node_names[i], TextStyle::strong},
             is_published ? node.summary + ", as published" : node.argument + ": " + node.summary});
        for (const auto& caveat : is_published ? std::vector<std::string>{} : node.caveats) {
            section.table.rows.push_back({"", {caveat, TextStyle::warning}});
        }
    }
    section.notes.emplace_back(
        fmt::format(
            "Ratios are relative to {}. A dash means not measured or not published. A value is the "
            "median over equivalent components, preceded by their range if they differ.",
            comparison.node_names.front()),
        TextStyle::faint);
    return section;
}

/// Adds published remarks about similar machines, which fit no table row.
void add_published_caveats(Document& document, const NodeComparison& comparison) {
    Section section;
    for (const auto& node : comparison.nodes) {
        for (const auto& caveat :
             node.origin == DataOrigin::published ? node.caveats : std::vector<std::string>{}) {
            section.notes.emplace_back(fmt::format("Related to {}: {}.", node.argument, caveat),
                                       TextStyle::faint);
        }
    }
    if (!section.notes.empty()) {
        document.push_back(std::move(section));
    }
}

}  // namespace

std::string format_node_label(const NodeComparison& comparison, std::size_t node_index) {
    const auto origin = comparison.nodes[node_index].origin;
    const bool should_show_origin =
        origin == DataOrigin::simulated || origin == DataOrigin::imported;
    return comparison.node_names[node_index] +
           (should_show_origin ? " (" + get_name(origin) + ")" : "");
}

std::string format_compare_title(const NodeComparison& comparison) {
    std::string title;
    for (std::size_t i = 0; i < comparison.node_names.size(); ++i) {
        title += i == 0 ? "" : i + 1 == comparison.node_names.size() ? " and " : ", ";
        title += format_node_label(comparison, i);
    }
    return title;
}

Document build_compare_report(const NodeComparison& comparison, DiagramStyle diagram_style) {
    Document document;
    for (const auto& run_pair : comparison.run_pairs) {
        add_change_sections(document, comparison, run_pair);
    }
    document.push_back(build_node_list_section(comparison));
    Document topology_sections;
    for (std::size_t i = 0; i < comparison.nodes.size(); ++i) {
        if (auto section = build_node_topology_section(
                comparison.nodes[i], format_node_label(comparison, i), diagram_style);
            !section.figures.empty() || !section.table.rows.empty()) {
            topology_sections.push_back(std::move(section));
        }
    }
    auto tables = build_compare_tables(comparison);
    add_published_caveats(tables.measurements, comparison);
    add_chapter(document, "Specifications", std::move(tables.specifications));
    add_chapter(document, "Measurements", std::move(tables.measurements));
    add_chapter(document, "Topology", std::move(topology_sections));
    add_chapter(document, "Sources", std::move(tables.citations));
    return document;
}

}  // namespace linkmeter
