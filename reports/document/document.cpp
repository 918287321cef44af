#include "reports/document/document.hpp"

#include <algorithm>
#include <iterator>

namespace linkmeter {

bool Table::has_headings() const {
    return std::ranges::any_of(columns,
                               [](const Column& column) { return !column.heading.empty(); });
}

bool Table::is_percentage_column(std::size_t column_index) const {
    return column_index > 0 && column_index < columns.size() &&
           columns[column_index].heading.empty() && !columns[column_index - 1].heading.empty() &&
           columns[column_index].align == Align::right &&
           columns[column_index - 1].align == Align::right;
}

Table make_key_value_table(std::size_t column_count) {
    return {.columns = {column_count, {"", Align::left}}};
}

Table remove_empty_columns(Table table) {
    for (auto i = std::ssize(table.columns); i-- > 0;) {
        if (std::ranges::all_of(table.rows, [i](const Row& row) { return row[i].text.empty(); })) {
            table.columns.erase(table.columns.begin() + i);
            std::ranges::for_each(table.rows, [i](Row& row) { row.erase(row.begin() + i); });
        }
    }
    return table;
}

void add_section(Document& document, Section section) {
    if (!section.table.rows.empty()) {
        document.push_back(std::move(section));
    }
}

void append_sections(Document& document, Document sections) {
    std::ranges::move(sections, std::back_inserter(document));
}

void add_chapter(Document& document, const std::string& title, Document sections) {
    if (!sections.empty()) {
        document.push_back({.title = title, .role = SectionRole::chapter});
        append_sections(document, std::move(sections));
    }
}

}  // namespace linkmeter
