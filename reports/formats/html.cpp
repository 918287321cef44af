#include "reports/formats/html.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "reports/charts/charts.hpp"
#include "reports/charts/markup.hpp"
#include "reports/charts/text_charts.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

// The Content-Security-Policy is defense in depth: unescaped input could not load or run anything.
constexpr const char* page_template = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<header><p>linkmeter</p><h1>{0}</h1></header>
<main>
{2}</main>
</body>
</html>
)";

std::string get_style_class(TextStyle style) {
    constexpr std::array names{"", "faint", "strong", "warning", "bad", "good"};
    return names.at(static_cast<std::size_t>(style));
}

std::string format_class_attribute(const std::string& names) {
    const auto class_names = join_strings(split_string(names, " "), " ");
    return class_names.empty() ? "" : " class=\"" + class_names + "\"";
}

/// Returns the CSS classes of a column's cells. A percentage column is "share", and the value
/// column before it is "shared". Only "prose" columns, which contain long text, are wrapped.
std::string get_column_class(const Table& table, std::size_t column_index) {
    if (table.columns[column_index].align == Align::right) {
        return table.is_percentage_column(column_index)       ? "share"
               : table.is_percentage_column(column_index + 1) ? "shared"
                                                              : "";
    }
    const bool has_long_text = std::ranges::any_of(table.rows, [&](const Row& row) {
        return column_index < row.size() && get_display_width(row[column_index].text) > 28;
    });
    return has_long_text ? "left prose" : "left";
}

std::string render_table_header(const Table& table) {
    std::string html = "<thead><tr>";
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
        if (!table.is_percentage_column(i)) {
            html += fmt::format(
                "<th{}{}>{}</th>",
                format_class_attribute(table.columns[i].align == Align::left ? "left" : ""),
                table.is_percentage_column(i + 1) ? " colspan=\"2\"" : "",
                escape_markup(table.columns[i].heading));
        }
    }
    return html + "</tr></thead>\n";
}

std::string render_html_table(const Table& table) {
    std::vector<std::string> column_classes(table.columns.size());
    for (std::size_t i = 0; i < column_classes.size(); ++i) {
        column_classes[i] = get_column_class(table, i);
    }
    auto html = fmt::format("<div class=\"scroll\"><table{}>\n{}",
                            format_class_attribute(!table.has_headings()        ? "list"
                                                   : column_classes.size() > 14 ? "dense"
                                                                                : ""),
                            table.has_headings() ? render_table_header(table) : "");
    for (auto row : table.rows) {
        row.resize(column_classes.size());
        const bool is_continuation = !row.empty() && row.front().text.empty();
        html += is_continuation ? "<tr class=\"more\">" : "<tr>";
        for (std::size_t i = 0; i < row.size(); ++i) {
            const auto shade_intensity =
                row[table.is_percentage_column(i) ? i - 1 : i].shade_intensity;
            html += fmt::format(
                "<td{}{}>{}</td>",
                format_class_attribute(column_classes[i] + " " + get_style_class(row[i].style)),
                shade_intensity ? fmt::format(" style=\"--heat:{:.2f}\"",
                                              std::clamp(*shade_intensity, 0.0, 1.0))
                                : "",
                escape_markup(row[i].text));
        }
        html += "</tr>\n";
    }
    return html + "</table></div>\n";
}

/// Renders a download link with a data URL, so that no script is needed.
std::string render_save_link(const std::string& svg, std::size_t figure_number) {
    constexpr std::string_view unreserved_characters = " ,-./:;=()";
    constexpr std::string_view hex_digits = "0123456789ABCDEF";
    std::string encoded_svg;
    for (const unsigned char character : svg) {
        if (std::isalnum(character) != 0 ||
            unreserved_characters.find(static_cast<char>(character)) != std::string_view::npos) {
            encoded_svg += static_cast<char>(character);
        } else {
            encoded_svg += {'%', hex_digits[character / 16], hex_digits[character % 16]};
        }
    }
    return fmt::format(
        R"(<a class="save" download="figure-{}.svg" href="data:image/svg+xml,{}">Save SVG</a>)",
        figure_number, encoded_svg);
}

/// Sections that are not full width are placed side by side where they fit.
bool is_full_width(const Section& section) {
    const auto is_long_note = [](const Cell& note) { return get_display_width(note.text) > 160; };
    return section.figures.size() > 1 || !section.commands.empty() ||
           std::ranges::any_of(section.notes, is_long_note);
}

class HtmlRenderer {
public:
    explicit HtmlRenderer(const Document& document) : document_(&document) {
        for (const auto& section : document) {
            add_section_html(section);
        }
    }

    [[nodiscard]] const std::string& get_html() const { return html_; }

private:
    void add_section_html(const Section& section) {
        const bool is_chapter = section.role == SectionRole::chapter;
        html_ += is_chapter && chapter_count_ == 0 ? render_table_of_contents() : "";
        chapter_count_ += is_chapter ? 1 : 0;
        html_ +=
            is_chapter ? fmt::format(R"(<section class="chapter" id="part{}">)", chapter_count_)
            : section.role == SectionRole::banner
                ? "<section" + format_class_attribute("banner " + get_style_class(section.style)) +
                      ">"
                : "<section" + format_class_attribute(is_full_width(section) ? "broad" : "") + ">";
        if (!section.title.empty()) {
            html_ += fmt::format("<h{0}>{1}</h{0}>\n",
                                 chapter_count_ > 0 && section.role == SectionRole::plain ? 3 : 2,
                                 escape_markup(section.title));
        }
        if (!section.subtitle.empty()) {
            html_ += "<p class=\"subtitle\">" + escape_markup(section.subtitle) + "</p>\n";
        }
        add_figures(section.figures);
        html_ += section.table.rows.empty() ? "" : render_html_table(section.table);
        for (const auto& note : section.notes) {
            html_ += fmt::format("<p{}>{}</p>\n",
                                 format_class_attribute("note " + get_style_class(note.style)),
                                 escape_markup(note.text));
        }
        if (!section.commands.empty()) {
            html_ += "<pre>";
            for (const auto& line : section.commands) {
                html_ += escape_markup(line) + "\n";
            }
            html_ += "</pre>\n";
        }
        html_ += "</section>\n";
    }

    void add_figures(const std::vector<Figure>& figures) {
        html_ += figures.empty() ? "" : "<div class=\"figures\">\n";
        for (const auto& figure : figures) {
            std::visit([this](const auto& alternative) { add_figure(alternative); }, figure);
        }
        html_ += figures.empty() ? "" : "</div>\n";
    }

    void add_figure(const auto& chart) {
        const auto svg = to_svg(chart);
        html_ += "<figure class=\"chart\">" + svg + render_save_link(svg, ++figure_count_) +
                 "</figure>\n";
    }

    /// Passes the image's width to the style sheet, which shrinks the image to fit the page, but
    /// not below 60% of that width. A narrower page gets a scroll bar.
    void add_figure(const SvgImage& image) {
        constexpr std::string_view width_attribute_prefix = " width=\"";
        const auto attribute_index =
            std::min(image.svg.find(width_attribute_prefix), image.svg.size());
        const auto width_tokens = split_string(
            image.svg.substr(attribute_index, width_attribute_prefix.size() + 8), "\"");
        html_ += fmt::format(
            "<figure class=\"drawing\" style=\"--width:{}px\"><div class=\"scroll\">{}</div>{}"
            "</figure>\n",
            width_tokens.size() > 1 ? parse_number<int>(width_tokens[1]).value_or(0) : 0,

            image.svg, render_save_link(image.svg, ++figure_count_));
    }

    [[nodiscard]] std::string render_table_of_contents() const {
        std::string links;
        std::size_t chapter_count = 0;
        for (const auto& section : *document_) {
            if (section.role == SectionRole::chapter) {
                links += fmt::format("<a href=\"#part{}\">{}</a>\n", ++chapter_count,
                                     escape_markup(section.title));
            }
        }
        return chapter_count > 2 ? "<nav>\n" + links + "</nav>\n" : "";
    }

    const Document* document_;
    std::string html_;
    std::size_t chapter_count_ = 0;
    std::size_t figure_count_ = 0;
};

}  // namespace

std::string to_html(const std::string& title, const Document& document) {
    return fmt::format(page_template, escape_markup(title), get_style_sheet(),
                       HtmlRenderer(document).get_html());
}

}  // namespace linkmeter
