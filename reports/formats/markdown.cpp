#include "reports/formats/markdown.hpp"

#include <algorithm>
#include <cctype>

#include "reports/charts/text_charts.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

bool is_alphanumeric_at(const std::string& text, std::size_t index) {
    return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
}

/// Escapes only characters that could be parsed as markup, so that the source stays readable.
std::string escape_markdown(const std::string& raw_text) {
    constexpr std::string_view special_characters = "\\`*[]<>|&~#$@";
    const auto text = trim_whitespace(sanitize_text(raw_text));
    const auto lowercase_text = to_lower_case(text);
    std::string escaped;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char character = text[i];
        const bool is_emphasis_marker = character == '_' && !(is_alphanumeric_at(text, i - 1) &&
                                                              is_alphanumeric_at(text, i + 1));
        const bool is_autolink = text.compare(i, 3, "://") == 0 ||
                                 (i >= 3 && lowercase_text.compare(i - 3, 4, "www.") == 0);
        escaped += is_emphasis_marker || is_autolink ||
                           special_characters.find(character) != std::string_view::npos
                       ? "\\"
                       : "";
        escaped += character;
    }
    return escaped;
}

std::string render_markdown_cell(const Cell& cell) {
    const auto text = escape_markdown(cell.text);
    const bool is_bold =
        cell.style != TextStyle::plain && cell.style != TextStyle::faint && !text.empty();
    return is_bold ? "**" + text + "**" : text;
}

/// Escapes a leading sign or number, which Markdown would parse as a list marker.
std::string render_markdown_paragraph(const Cell& cell) {
    auto text = render_markdown_cell(cell);
    const auto marker_index = text.find_first_not_of("0123456789");
    if (marker_index != std::string::npos &&
        text.find_first_of(marker_index == 0 ? "-+=" : ".)", marker_index) == marker_index) {
        text.insert(marker_index, "\\");
    }
    return text + "\n\n";
}

std::string render_markdown_table(const Table& table) {
    std::string headings = "|";
    std::string delimiter_row = "|";
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
        if (!table.is_percentage_column(i)) {
            headings += " " + escape_markdown(table.columns[i].heading) + " |";
            delimiter_row += table.columns[i].align == Align::right ? " --: |" : " :-- |";
        }
    }
    auto text = headings + "\n" + delimiter_row + "\n";
    for (auto row : table.rows) {
        row.resize(table.columns.size());
        text += "|";
        for (std::size_t i = 0; i < row.size(); ++i) {
            const auto cell = render_markdown_cell(row[i]);
            if (!cell.empty()) {
                text += table.is_percentage_column(i) ? " (" + cell + ")" : " " + cell;
            }
            text += table.is_percentage_column(i + 1) ? "" : " |";
        }
        text += "\n";
    }
    return text + "\n";
}

/// Uses an indented block, because a line of content could terminate a fenced block.
std::string render_code_block(const std::vector<std::string>& lines) {
    std::string text;
    for (const auto& line : lines) {
        text += line.empty() ? "\n" : "    " + sanitize_text(line) + "\n";
    }
    return text.empty() ? text : text + "\n";
}

}  // namespace

std::string to_markdown(const std::string& title, const Document& document) {
    auto text = "# " + escape_markdown(title) + "\n\n";
    bool is_in_chapter = false;
    for (const auto& section : document) {
        const auto chart_lines = render_text_charts(section.figures);
        if (chart_lines.empty() && has_only_figures(section)) {
            continue;
        }
        is_in_chapter |= section.role == SectionRole::chapter;
        if (!section.title.empty()) {
            text += is_in_chapter && section.role == SectionRole::plain ? "### " : "## ";
            text += escape_markdown(section.title) + "\n\n";
        }
        text += section.subtitle.empty() ? "" : render_markdown_paragraph(section.subtitle);
        text += render_code_block(chart_lines);
        text += section.table.rows.empty() ? "" : render_markdown_table(section.table);
        for (const auto& note : section.notes) {
            text += render_markdown_paragraph(note);
        }
        text += render_code_block(section.commands);
    }
    text.pop_back();
    return text;
}

}  // namespace linkmeter
