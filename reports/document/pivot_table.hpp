#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/query/selection.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

using LabelGetter = std::function<std::string(const Result&)>;
using RowLabels = std::vector<std::string>;
using CellBuilder = std::function<Row(const ResultSelection&)>;

/// Maps results to rows and columns, which appear in the order of the results.
struct PivotLayout {
    std::vector<Column> label_columns;
    std::function<RowLabels(const Result&)> get_row_labels;
    LabelGetter get_column_label;
    /// Builds the cells for the results of one row and column. The cell count must be constant.
    CellBuilder build_cells;
    /// Optional less-than comparator, applied to the first result of each column.
    std::function<bool(const Result&, const Result&)> compare_columns;
};

Table build_pivot_table(const ResultSelection& results, const PivotLayout& layout);

ResultSelection select_all_results(const Run& run);

/// Stably sorts `results` by `get_key`. Each key is computed only once, because a full run's
/// results exceed the CPU cache, so reading them in every comparison is slow.
ResultSelection sort_results(ResultSelection results, auto get_key) {
    std::vector<std::pair<decltype(get_key(Result{})), const Result*>> keyed_results;
    keyed_results.reserve(results.size());
    for (const auto* result : results) {
        keyed_results.emplace_back(get_key(*result), result);
    }
    std::ranges::stable_sort(keyed_results, {}, &decltype(keyed_results)::value_type::first);
    std::ranges::transform(keyed_results, results.begin(),
                           &decltype(keyed_results)::value_type::second);
    return results;
}

}  // namespace linkmeter
