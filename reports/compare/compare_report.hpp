#pragma once

#include <cstdint>
#include <string>

#include "analysis/compare/node_comparison.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

/// How an output format shows a node's topology.
enum class DiagramStyle : std::uint8_t { text, svg };

/// Returns a title such as "@blue-waters and @summit".
std::string format_compare_title(const NodeComparison& comparison);
Document build_compare_report(const NodeComparison& comparison, DiagramStyle diagram_style);
std::string to_json(const NodeComparison& comparison);

/// Returns a label such as "node17 (simulated)".
std::string format_node_label(const NodeComparison& comparison, std::size_t node_index);
/// One table per QuantityTopic, and the list of cited publications.
struct CompareTables {
    Document specifications;
    Document measurements;
    Document citations;
};
CompareTables build_compare_tables(const NodeComparison& comparison);
Section build_node_topology_section(const NodeDescription& node, const std::string& node_label,
                                    DiagramStyle diagram_style);

}  // namespace linkmeter
