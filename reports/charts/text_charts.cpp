#include "reports/charts/text_charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "reports/charts/binning.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using TextLines = std::vector<std::string>;

void add_histogram(TextLines& lines, const Histogram& histogram) {
    constexpr std::size_t max_bar_length = 40;
    const auto bins = compute_bins(histogram.values, 10);
    if (bins.counts.empty()) {
        return;
    }
    lines.push_back(fmt::format("{}{}{} by {}", histogram.title,
                                histogram.title.empty() ? "" : ": ", histogram.count_label,
                                histogram.unit));
    const auto max_count = std::ranges::max(bins.counts);
    for (std::size_t i = 0; i < bins.counts.size(); ++i) {
        const auto count = bins.counts[i];
        lines.push_back(fmt::format(
            "{:>8.6g} to {:<8.6g}{:>6} {}", bins.get_edge(i), bins.get_edge(i + 1), count,
            std::string(round_up(count * max_bar_length, max_count) / max_count, '#')));
    }
    for (const auto& vertical_line : histogram.vertical_lines) {
        lines.push_back(
            fmt::format("{:>8} {}", format_value(vertical_line.value), vertical_line.label));
    }
}

void add_heat_map(TextLines& lines, const HeatMap& heat_map) {
    constexpr std::array shades{".", "░", "▒", "▓", "█"};
    const HeatMapBlocks blocks(heat_map, 64);
    if (heat_map.row_labels.empty() || heat_map.column_labels.empty()) {
        return;
    }
    if (!heat_map.title.empty()) {
        lines.push_back(heat_map.title);
    }
    std::size_t label_width = 0;
    for (const auto& name : heat_map.row_labels) {
        label_width = std::max(label_width, get_display_width(name));
    }
    lines.push_back(fmt::format("{:{}} {} to {}", "", label_width + 1,
                                heat_map.column_labels.front(), heat_map.column_labels.back()));
    for (std::size_t i = 0; i < blocks.rows.size(); ++i) {
        const auto& name = heat_map.row_labels[i * blocks.rows_per_block];
        auto& line =
            lines.emplace_back(name + std::string(label_width - get_display_width(name) + 2, ' '));
        for (const auto& worst_value : blocks.rows[i]) {
            line +=
                worst_value ? shades.at(blocks.get_shade_level(*worst_value, shades.size())) : " ";
        }
    }
    lines.push_back(fmt::format("{} .░▒▓█ {} {}{}", format_value(blocks.scale_minimum),
                                format_value(blocks.scale_maximum), heat_map.unit,
                                blocks.format_block_size_suffix()));
}

}  // namespace

std::size_t get_display_width(const std::string& text) {
    // UTF-8 continuation bytes occupy no column.
    return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80; });
}

std::vector<std::string> render_text_charts(const std::vector<Figure>& figures) {
    TextLines lines;
    for (const auto& figure : figures) {
        if (!lines.empty() && !lines.back().empty()) {
            lines.emplace_back();
        }
        if (const auto* histogram = std::get_if<Histogram>(&figure)) {
            add_histogram(lines, *histogram);
        } else if (const auto* heat_map = std::get_if<HeatMap>(&figure)) {
            add_heat_map(lines, *heat_map);
        }
    }
    return lines;
}

bool has_only_figures(const Section& section) {
    return !section.figures.empty() && section.table.rows.empty() && section.notes.empty() &&
           section.commands.empty();
}

}  // namespace linkmeter
