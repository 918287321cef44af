#include "model/json_writer.hpp"
#include "reports/compare/compare_report.hpp"
#include "reports/formats/json_text.hpp"

namespace linkmeter {
namespace {

using json::Value;
using json::write_value;

Value serialize_property(const ComparisonRow& row, std::size_t node_index) {
    const auto& property = row.properties[node_index];
    if (!property) {
        return {};
    }
    Value value{
        {"value", property->text.empty() ? write_value(property->value) : Value(property->text)}};
    json::Writer writer{std::move(value)};
    writer("ratio", row.get_ratio(node_index));
    if (property->lowest_value != property->highest_value) {
        writer.bind_always("lowest", property->lowest_value);
        writer.bind_always("highest", property->highest_value);
    }
    writer("failures", property->failure_count);
    writer("remark", property->remark);
    if (property->publication != nullptr) {
        writer.object["source"] = {{"title", property->publication->title},
                                   {"url", property->publication->url}};
    }
    return std::move(writer.object);
}

Value serialize_comparison_row(const ComparisonRow& row) {
    const auto& quantity = row.quantity;
    auto properties = Value::array();
    for (std::size_t node_index = 0; node_index < row.properties.size(); ++node_index) {
        properties.push_back(serialize_property(row, node_index));
    }
    return {{"topic", get_name(quantity.topic)},
            {"measured", is_measured_topic(quantity.topic)},
            {"what", quantity.subject},
            {"how", quantity.conditions},
            {"unit", quantity.unit},
            {"figures", std::move(properties)}};
}

Value serialize_run_pair(const RunPair& run_pair) {
    const auto& changes = run_pair.changes;
    auto rates = Value::array();
    for (const auto& change : changes.rate_changes) {
        rates.push_back({{"what", change.label},
                         {"cases", change.case_count},
                         {"worse", change.is_worse},
                         {"src", change.later_result.source.get_name()},
                         {"dst", change.later_result.destination.get_name()},
                         {"before", change.earlier_value},
                         {"after", write_value(change.later_result.value)},
                         {"unit", get_name(change.later_result.unit)}});
    }
    return {{"from", run_pair.earlier_index},
            {"to", run_pair.later_index},
            {"facts", changes.descriptions},
            {"rates", std::move(rates)},
            {"suspects", changes.suspect_component_ids},
            {"compared", changes.compared_count},
            {"only_from", changes.only_earlier_count},
            {"only_to", changes.only_later_count}};
}

}  // namespace

std::string to_json(const NodeComparison& comparison) {
    Value document{
        {"nodes", Value::array()}, {"changes", Value::array()}, {"rows", Value::array()}};
    for (std::size_t i = 0; i < comparison.nodes.size(); ++i) {
        const auto& node = comparison.nodes[i];
        document["nodes"].push_back({{"name", comparison.node_names[i]},
                                     {"argument", node.argument},
                                     {"origin", get_name(node.origin)},
                                     {"host", node.run.host_name},
                                     {"started", node.run.start_time},
                                     {"caveats", node.caveats}});
    }
    for (const auto& run_pair : comparison.run_pairs) {
        document["changes"].push_back(serialize_run_pair(run_pair));
    }
    for (const auto& row : comparison.rows) {
        document["rows"].push_back(serialize_comparison_row(row));
    }
    return to_json_text(document);
}

}  // namespace linkmeter
