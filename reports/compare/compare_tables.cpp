#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "reports/compare/compare_report.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using ComparisonRows = std::vector<const ComparisonRow*>;

/// The title and subtitle of each QuantityTopic, in enumerator order.
constexpr auto topic_headings = std::to_array<std::pair<const char*, const char*>>({
    {"Components", ""},
    {"Node", ""},
    {"Per GPU", "on AMD GPUs, SM means compute unit"},
    {"Theoretical peaks", "link bandwidth is per direction"},
    {"H2D and D2H bandwidth", "GB/s per direction; host memory is local to the GPU unless stated"},
    {"P2P bandwidth", "GB/s per direction"},
    {"GPU memory and compute", "a copy counts bytes read plus bytes written"},
    {"Host memory",
     "GB/s from the cores of one NUMA node; a copy counts bytes read plus bytes written"},
    {"Latency", "ns; lower is better"},
    {"Other probes", ""},
    {"Software", ""},
});

bool is_text_topic(QuantityTopic topic) {
    return topic == QuantityTopic::components || topic == QuantityTopic::software;
}

/// A published value keeps the precision that it has in its publication.
std::string format_property_value(const NodeProperty& property, double value) {
    if (property.publication != nullptr && value < 1000) {
        return fmt::format("{:g}", value);
    }
    auto text = format_value(value);
    if (!is_measured_topic(property.quantity.topic) && text.find('.') != std::string::npos) {
        text.erase(text.find_last_not_of('0') + 1);
        text.erase(text.find_last_not_of('.') + 1);
    }
    return value == 0 ? "0" : text;
}

/// Adds the range or the failure count, so that the median hides no slow or failed component.
Cell make_property_cell(const std::optional<NodeProperty>& property) {
    if (!property) {
        return {"-", TextStyle::faint};
    }
    if (!property->value) {
        return property->failure_count > 0 ? Cell("failed", TextStyle::bad) : Cell(property->text);
    }
    const auto text = format_property_value(*property, *property->value);
    if (property->failure_count > 0) {
        return {fmt::format("({} failed) {}", property->failure_count, text), TextStyle::bad};
    }
    const double min_uniform_ratio = !is_measured_topic(property->quantity.topic)         ? 0.99
                                     : property->quantity.topic == QuantityTopic::latency ? 0.5
                                                                                          : 0.88;
    if (property->lowest_value >= min_uniform_ratio * property->highest_value) {
        return text;
    }
    return fmt::format("({} to {}) {}", format_property_value(*property, property->lowest_value),
                       format_property_value(*property, property->highest_value), text);
}

/// A ratio within 7% of 1 is dimmed, to emphasize the larger differences.
Cell make_ratio_cell(std::optional<double> ratio) {
    if (!ratio) {
        return {};
    }
    return {(*ratio >= 10    ? format_value(*ratio)
             : *ratio >= 0.1 ? fmt::format("{:.2f}", *ratio)
                             : fmt::format("{:.2g}", *ratio)) +
                "x",
            std::abs(*ratio - 1) < 0.07 ? TextStyle::faint : TextStyle::plain};
}

std::string format_quantity_label(const Quantity& quantity) {
    return quantity.subject + (quantity.conditions.empty() ? "" : " (" + quantity.conditions + ")");
}

class CompareTableBuilder {
public:
    explicit CompareTableBuilder(const NodeComparison& comparison)
        : comparison_(&comparison),
          run_count_(comparison.nodes.size() - std::ranges::count(comparison.nodes,
                                                                  DataOrigin::published,
                                                                  &NodeDescription::origin)) {}

    CompareTables build_tables() && {
        CompareTables tables;
        for (std::size_t i = 0; i < topic_headings.size(); ++i) {
            const auto topic = static_cast<QuantityTopic>(i);
            if (const auto rows = select_rows(topic); !rows.empty()) {
                (is_measured_topic(topic) ? tables.measurements : tables.specifications)
                    .push_back(build_section(topic, rows));
            }
        }
        if (omitted_row_count_ > 0) {
            tables.measurements.push_back(
                {.notes = {{fmt::format("Omitted: {} without a published counterpart. `linkmeter "
                                        "report` shows all measurements.",
                                        format_count(omitted_row_count_, "measurement")),
                            TextStyle::faint}}});
        }
        Section citation_section{.table = make_key_value_table()};
        for (const auto* publication : cited_publications_) {
            citation_section.table.rows.push_back(
                {assign_citation_number(publication), publication->title});
            citation_section.table.rows.push_back({"", {publication->url, TextStyle::faint}});
        }
        if (!cited_publications_.empty()) {
            tables.citations.push_back(std::move(citation_section));
        }
        return tables;
    }

private:
    /// If a single run is compared with published nodes, omits the measured rows that have no
    /// published value.
    ComparisonRows select_rows(QuantityTopic topic) {
        ComparisonRows rows;
        for (const auto& row : comparison_->rows) {
            if (row.quantity.topic != topic) {
                continue;
            }
            const bool is_relevant = std::ranges::any_of(row.properties, [](const auto& property) {
                return property &&
                       (property->publication != nullptr || property->failure_count > 0);
            });
            if (is_relevant || run_count_ > 1 || topic <= QuantityTopic::peaks) {
                rows.push_back(&row);
            } else if (is_measured_topic(topic)) {
                ++omitted_row_count_;
            }
        }
        return rows;
    }

    Section build_section(QuantityTopic topic, const ComparisonRows& rows) {
        const auto [title, subtitle] = topic_headings.at(static_cast<std::size_t>(topic));
        const bool is_text = is_text_topic(topic);
        const bool should_show_units = topic <= QuantityTopic::peaks ||
                                       topic == QuantityTopic::gpu_rates ||
                                       topic == QuantityTopic::other_probes;
        Section section{.title = title, .subtitle = subtitle};
        auto& columns = section.table.columns;
        columns.resize(is_text ? 1 : 2, {"", Align::left});

        const std::string* previous_subject = nullptr;
        for (const auto* row : rows) {
            const auto& quantity = row->quantity;
            auto& cells = section.table.rows.emplace_back();
            cells.emplace_back(previous_subject != nullptr && *previous_subject == quantity.subject
                                   ? ""
                                   : quantity.subject);
            previous_subject = &quantity.subject;
            if (!is_text) {
                const auto unit = should_show_units ? quantity.unit : "";
                cells.emplace_back(quantity.conditions +
                                       (quantity.conditions.empty() || unit.empty() ? "" : ", ") +
                                       unit,
                                   TextStyle::faint);
            }
        }
        for (std::size_t node_index = 0; node_index < comparison_->nodes.size(); ++node_index) {
            columns.push_back({format_node_label(*comparison_, node_index),
                               is_text ? Align::left : Align::right});
            add_node_columns(section.table, rows, node_index);
        }
        add_citation_column(section.table, rows);
        add_remarks(section, rows);
        add_charts(section, rows);
        return section;
    }

    static void add_node_columns(Table& table, const ComparisonRows& rows, std::size_t node_index) {
        const bool has_ratios = std::ranges::any_of(
            rows, [&](const auto* row) { return row->get_ratio(node_index).has_value(); });
        for (std::size_t i = 0; i < rows.size(); ++i) {
            table.rows[i].push_back(make_property_cell(rows[i]->properties[node_index]));
            if (has_ratios) {
                table.rows[i].push_back(make_ratio_cell(rows[i]->get_ratio(node_index)));
            }
        }
        if (has_ratios) {
            table.columns.push_back({"ratio"});
        }
    }

    std::string assign_citation_number(const Publication* publication) {
        if (std::ranges::count(cited_publications_, publication) == 0) {
            cited_publications_.push_back(publication);
        }
        return std::to_string(std::ranges::find(cited_publications_, publication) -
                              cited_publications_.begin() + 1);
    }

    /// Shows one citation number if all published values of a row come from one publication, and
    /// otherwise one number per value.
    void add_citation_column(Table& table, const ComparisonRows& rows) {
        std::vector<std::string> cells;
        for (const auto* row : rows) {
            std::vector<std::string> citation_numbers;
            for (const auto& property : row->properties) {
                if (property && property->publication != nullptr) {
                    citation_numbers.push_back(assign_citation_number(property->publication));
                }
            }
            const bool has_single_publication =
                std::set(citation_numbers.begin(), citation_numbers.end()).size() == 1;
            cells.push_back(has_single_publication ? citation_numbers.front()
                                                   : join_strings(citation_numbers, ", "));
        }
        if (std::ranges::all_of(cells, &std::string::empty)) {
            return;
        }
        table.columns.push_back({"source", Align::left});
        for (std::size_t i = 0; i < cells.size(); ++i) {
            table.rows[i].emplace_back(cells[i], TextStyle::faint);
        }
    }

    void add_remarks(Section& section, const ComparisonRows& rows) const {
        using StringList = std::vector<std::string>;
        std::map<std::string, StringList> node_names_by_note;
        for (std::size_t node_index = 0; node_index < comparison_->nodes.size(); ++node_index) {
            std::map<std::string, StringList> labels_by_remark;
            for (const auto* row : rows) {
                if (const auto& property = row->properties[node_index];
                    property && !property->remark.empty()) {
                    labels_by_remark[property->remark].push_back(
                        format_quantity_label(row->quantity));
                }
            }
            for (const auto& [remark, labels] : labels_by_remark) {
                node_names_by_note[join_strings(labels, "; ") + ": " + remark].push_back(
                    comparison_->node_names[node_index]);
            }
        }
        for (const auto& [note, node_names] : node_names_by_note) {
            section.notes.emplace_back(join_strings(node_names, " and ") + ", " + note + ".",
                                       TextStyle::faint);
        }
    }

    /// Adds a bar chart for each of the first `max_chart_count` rows that have values for at least
    /// two nodes.
    void add_charts(Section& section, const ComparisonRows& rows) const {
        const auto topic = rows.front()->quantity.topic;
        const std::size_t max_chart_count =
            topic == QuantityTopic::peaks                                    ? 4
            : is_measured_topic(topic) && topic < QuantityTopic::host_memory ? 2
                                                                             : 0;
        for (const auto* row : rows) {
            BarChart chart{.title = format_quantity_label(row->quantity),
                           .unit = row->quantity.unit};
            for (std::size_t node_index = 0; node_index < row->properties.size(); ++node_index) {
                if (const auto& property = row->properties[node_index];
                    property && property->value) {
                    chart.bars.push_back(
                        {.label = format_node_label(*comparison_, node_index),
                         .value = *property->value,
                         .text = format_property_value(*property, *property->value)});
                }
            }
            if (chart.bars.size() > 1 && section.figures.size() < max_chart_count) {
                section.figures.emplace_back(std::move(chart));
            }
        }
    }

    const NodeComparison* comparison_;
    std::size_t run_count_;
    std::size_t omitted_row_count_ = 0;
    std::vector<const Publication*> cited_publications_;
};

}  // namespace

CompareTables build_compare_tables(const NodeComparison& comparison) {
    return CompareTableBuilder(comparison).build_tables();
}

}  // namespace linkmeter
