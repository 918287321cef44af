#include "reports/formats/text.hpp"

#include <algorithm>
#include <array>

#include "reports/charts/text_charts.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t page_width = 100;
constexpr std::size_t indent_width = 2;
constexpr std::size_t min_wrap_width = 30;

std::vector<std::string> wrap_text(const std::string& text, std::size_t width) {
    if (get_display_width(text) <= width) {
        return {text};
    }
    std::vector<std::string> lines{""};
    for (const auto& word : split_string(text, " ")) {
        if (!lines.back().empty() &&
            get_display_width(lines.back()) + 1 + get_display_width(word) > width) {
            lines.emplace_back();
        }
        lines.back() += (lines.back().empty() ? "" : " ") + word;
    }
    return lines;
}

/// A table with its computed column widths and spacing.
struct TextTableLayout : Table {
    explicit TextTableLayout(const Table& table) : Table(table), column_widths(columns.size()) {
        for (auto& row : rows) {
            row.resize(columns.size());
            for (std::size_t i = 0; i < row.size(); ++i) {
                row[i].text = sanitize_text(row[i].text);
                column_widths[i] = std::max(column_widths[i], get_display_width(row[i].text));
            }
        }
        std::size_t total_width = 0;
        for (std::size_t i = 0; i < columns.size(); ++i) {
            columns[i].heading = sanitize_text(columns[i].heading);
            const auto heading_width = get_display_width(columns[i].heading);
            column_widths[i] += heading_width - std::min(heading_width, get_span_width(i));
            total_width += is_percentage_column(i) ? 0 : get_span_width(i) + 2;
        }
        // A matrix of 16 GPUs fits in `page_width` only with one space between columns.
        column_gap = total_width > page_width && columns.back().align == Align::right ? 1 : 2;
    }

    /// Returns the width of a column including its percentage column.
    [[nodiscard]] std::size_t get_span_width(std::size_t column_index) const {
        return column_widths[column_index] +
               (is_percentage_column(column_index + 1) && column_widths[column_index + 1] > 0
                    ? column_widths[column_index + 1] + 1
                    : 0);
    }

    std::vector<std::size_t> column_widths;
    std::size_t column_gap = 2;
};

class TextRenderer {
public:
    explicit TextRenderer(bool use_color) : use_color_(use_color) {}

    void render_section(const Section& section) {
        const auto chart_lines = render_text_charts(section.figures);
        if (chart_lines.empty() && has_only_figures(section)) {
            return;
        }
        text_ += text_.empty() ? "" : "\n";
        if (!section.title.empty()) {
            text_ += apply_style(sanitize_text(section.title), TextStyle::strong) + "  ";
            add_wrapped_cell({section.subtitle, TextStyle::faint},
                             get_display_width(section.title) + 2);
            end_line();
        }
        add_verbatim_lines(chart_lines);
        const TextTableLayout layout(section.table);
        if (!layout.rows.empty() && layout.has_headings()) {
            add_headings(layout);
        }
        for (const auto& row : layout.rows) {
            add_row(layout, row);
        }
        for (const auto& note : section.notes) {
            text_.append(indent_width, ' ');
            add_wrapped_cell(note, indent_width);
            end_line();
        }
        add_verbatim_lines(section.commands);
    }

    [[nodiscard]] const std::string& get_text() const { return text_; }

private:
    void add_verbatim_lines(const std::vector<std::string>& lines) {
        for (const auto& line : lines) {
            text_ += std::string(indent_width, ' ') + sanitize_text(line);
            end_line();
        }
    }

    void add_headings(const TextTableLayout& layout) {
        for (std::size_t i = 0; i < layout.columns.size(); ++i) {
            if (!layout.is_percentage_column(i)) {
                text_.append(i == 0 ? indent_width : layout.column_gap, ' ');
                add_padded_cell({layout.columns[i].heading, TextStyle::faint},
                                layout.get_span_width(i), layout.columns[i].align);
            }
        }
        end_line();
    }

    void add_row(const TextTableLayout& layout, const Row& row) {
        std::size_t column_offset = 0;
        for (std::size_t i = 0; i < row.size(); ++i) {
            const auto gap = i == 0 ? indent_width
                             : layout.is_percentage_column(i)
                                 ? std::min<std::size_t>(layout.column_widths[i], 1)
                                 : layout.column_gap;
            text_.append(gap, ' ');
            if (i + 1 == row.size() && layout.columns[i].align == Align::left) {
                add_wrapped_cell(row[i], column_offset + gap);
            } else {
                add_padded_cell(row[i], layout.column_widths[i], layout.columns[i].align);
            }
            column_offset += gap + layout.column_widths[i];
        }
        end_line();
    }

    void add_padded_cell(const Cell& cell, std::size_t width, Align align) {
        const std::string padding(width - get_display_width(cell.text), ' ');
        const auto styled_text = apply_style(cell.text, cell.style);
        text_ += align == Align::right ? padding + styled_text : styled_text + padding;
    }

    void add_wrapped_cell(const Cell& cell, std::size_t column_offset) {
        const auto available_width =
            page_width - std::min(column_offset, page_width - min_wrap_width);
        auto lines = wrap_text(sanitize_text(cell.text), available_width);
        for (auto& line : lines) {
            line = apply_style(line, cell.style);
        }
        text_ += join_strings(lines, "\n" + std::string(column_offset, ' '));
    }

    void end_line() {
        text_.erase(text_.find_last_not_of(' ') + 1);
        text_ += '\n';
    }

    [[nodiscard]] std::string apply_style(const std::string& content, TextStyle style) const {
        constexpr std::array ansi_codes{"",         "\033[2m",    "\033[1m",
                                        "\033[33m", "\033[1;31m", "\033[32m"};
        if (!use_color_ || style == TextStyle::plain || content.empty()) {
            return content;
        }
        return ansi_codes.at(static_cast<std::size_t>(style)) + content + "\033[0m";
    }

    bool use_color_;
    std::string text_;
};

}  // namespace

std::string to_text(const Document& document, bool use_color) {
    TextRenderer renderer(use_color);
    for (const auto& section : document) {
        renderer.render_section(section);
    }
    return renderer.get_text();
}

}  // namespace linkmeter
