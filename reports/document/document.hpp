#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/component_id.hpp"
#include "reports/document/figure.hpp"

// The format-independent content of a report. All strings are unescaped plain text.

namespace linkmeter {

/// A style adds only visual emphasis. The text must be unambiguous in a format without styles.
enum class TextStyle : std::uint8_t { plain, faint, strong, warning, bad, good };

struct Cell {
    Cell() = default;
    Cell(std::string content, TextStyle text_style = TextStyle::plain)
        : text(std::move(content)), style(text_style) {}
    Cell(const char* content) : text(content) {}
    Cell(const ComponentId& id) : text(id.get_name()) {}

    std::string text;
    TextStyle style = TextStyle::plain;
    /// The background shade, from 0 to 1. A percentage column after this cell gets the same shade.
    std::optional<double> shade_intensity;
};

enum class Align : std::uint8_t { left, right };

struct Column {
    std::string heading;
    Align align = Align::right;
};

using Row = std::vector<Cell>;

/// A table without any heading is rendered as a key-value list.
struct Table {
    std::vector<Column> columns;
    std::vector<Row> rows;

    [[nodiscard]] bool has_headings() const;
    /// Returns true for a right-aligned column without a heading that follows a right-aligned
    /// column with a heading. Such a column holds the preceding value as a percentage, usually of
    /// the theoretical peak, and the two columns share one heading.
    [[nodiscard]] bool is_percentage_column(std::size_t column_index) const;
};

/// Returns a table without headings whose columns are all left-aligned.
Table make_key_value_table(std::size_t column_count = 2);

/// Removes the columns whose cells are all empty. Every row must have one cell per column.
Table remove_empty_columns(Table table);

enum class SectionRole : std::uint8_t {
    plain,
    /// Groups the sections up to the next chapter, and appears in the table of contents.
    chapter,
    /// A highlighted box, such as the verdict, in the section's style.
    banner
};

struct Section {
    std::string title;
    std::string subtitle;  ///< for example, the units
    Table table;
    std::vector<Cell> notes;
    /// The figures are rendered above the table. A format omits a section that contains only
    /// figures that the format cannot render.
    std::vector<Figure> figures;
    /// Shell command lines. They are never wrapped.
    std::vector<std::string> commands;
    SectionRole role = SectionRole::plain;
    TextStyle style = TextStyle::plain;
};

using Document = std::vector<Section>;

/// Adds the section unless its table is empty.
void add_section(Document& document, Section section);
void append_sections(Document& document, Document sections);
/// Appends `sections` under a chapter titled `title`. Does nothing if `sections` is empty.
void add_chapter(Document& document, const std::string& title, Document sections);

}  // namespace linkmeter
