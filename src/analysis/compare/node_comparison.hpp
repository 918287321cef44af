#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/node_description.hpp"
#include "analysis/compare/run_changes.hpp"

namespace linkmeter {

/// The values of one quantity on all nodes.
struct ComparisonRow {
    Quantity quantity;
    /// One entry per node; unset if that node has no value for `quantity`.
    std::vector<std::optional<NodeProperty>> properties;

    /// Returns the value of node `node_index` divided by that of the first node.
    [[nodiscard]] std::optional<double> get_ratio(std::size_t node_index) const;
};

/// Two runs of one node, as indices into NodeComparison::nodes.
struct RunPair {
    std::size_t earlier_index = 0;
    std::size_t later_index = 0;
    RunChanges changes;
};

struct NodeComparison {
    std::vector<NodeDescription> nodes;
    /// Short unique names: the host name, or the file name if host names repeat.
    std::vector<std::string> node_names;
    std::vector<ComparisonRow> rows;
    /// Pairs each run with the closest preceding run of the same host in `nodes`.
    std::vector<RunPair> run_pairs;
};

NodeComparison compare_nodes(std::vector<NodeDescription> nodes);

}  // namespace linkmeter
