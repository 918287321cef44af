#include "reports/document/pivot_table.hpp"

#include <algorithm>
#include <map>

#include "util/text.hpp"

namespace linkmeter {

Table build_pivot_table(const ResultSelection& results, const PivotLayout& layout) {
    Table table{.columns = layout.label_columns};
    auto columns = group_results(results, layout.get_column_label);
    if (layout.compare_columns) {
        std::ranges::stable_sort(
            columns, layout.compare_columns,
            [](const ResultSelection& column) -> const Result& { return *column.front(); });
    }
    std::map<std::string, std::size_t> column_indices;
    for (const auto& column : columns) {
        const auto heading = layout.get_column_label(*column.front());
        column_indices[heading] = table.columns.size();
        table.columns.push_back({heading});
        table.columns.resize(table.columns.size() + layout.build_cells({column.front()}).size() -
                             1);
    }
    const auto get_row_key = [&](const Result& result) {
        return join_strings(layout.get_row_labels(result), "\n");
    };
    for (const auto& row_results : group_results(results, get_row_key)) {
        const auto labels = layout.get_row_labels(*row_results.front());
        auto& row = table.rows.emplace_back(labels.begin(), labels.end());
        row.resize(table.columns.size());
        for (const auto& cell_results : group_results(row_results, layout.get_column_label)) {
            std::ranges::move(layout.build_cells(cell_results),
                              &row[column_indices[layout.get_column_label(*cell_results.front())]]);
        }
    }
    return table;
}

ResultSelection select_all_results(const Run& run) {
    ResultSelection selection(run.results.size());
    std::ranges::transform(run.results, selection.begin(),
                           [](const Result& result) { return &result; });
    return selection;
}

}  // namespace linkmeter
