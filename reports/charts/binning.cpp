#include "reports/charts/binning.hpp"

#include <algorithm>
#include <cmath>

namespace linkmeter {
namespace {

std::size_t count_blocks(std::size_t item_count, std::size_t block_size) {
    return (item_count + block_size - 1) / block_size;
}

}  // namespace

bool is_drawable(double value) {
    return std::abs(value) < 1e16;
}

double round_up_step(double min_step) {
    const double power_of_ten = std::pow(10, std::floor(std::log10(min_step)));
    for (const double factor : {1, 2, 5}) {
        if (factor * power_of_ten >= min_step * (1 - 1e-9)) {
            return factor * power_of_ten;
        }
    }
    return 10 * power_of_ten;
}

HistogramBins compute_bins(const std::vector<double>& values, std::size_t max_bin_count) {
    auto drawable_values = values;
    std::erase_if(drawable_values, [](double value) { return !is_drawable(value); });
    if (drawable_values.empty()) {
        return {};
    }
    const auto [min_value, max_value] = std::ranges::minmax(drawable_values);
    const auto bin_count = static_cast<double>(max_bin_count);
    HistogramBins bins{.width =
                           round_up_step(std::max({max_value / bin_count - min_value / bin_count,
                                                   std::abs(max_value) / 500, 1e-9}))};
    const auto get_bin_number = [&](double value) { return std::floor(value / bins.width + 1e-9); };
    bins.first_edge = get_bin_number(min_value) * bins.width;
    bins.counts.resize(
        static_cast<std::size_t>(get_bin_number(max_value) - get_bin_number(min_value)) + 1);
    for (const double value : drawable_values) {
        ++bins.counts[static_cast<std::size_t>(get_bin_number(value) - get_bin_number(min_value))];
    }
    return bins;
}

double compute_shading_minimum(double min_value, double max_value) {
    return std::min(min_value, max_value - std::abs(max_value) / 4);
}

HeatMapBlocks::HeatMapBlocks(const HeatMap& heat_map, std::size_t max_block_count)
    : rows_per_block(
          std::max<std::size_t>(count_blocks(heat_map.row_labels.size(), max_block_count), 1)),
      columns_per_block(
          std::max<std::size_t>(count_blocks(heat_map.column_labels.size(), max_block_count), 1)),
      rows(count_blocks(heat_map.row_labels.size(), rows_per_block),
           std::vector<std::optional<double>>(
               count_blocks(heat_map.column_labels.size(), columns_per_block))) {
    const auto column_count = heat_map.column_labels.size();
    bool is_first_value = true;
    for (std::size_t i = 0;
         i < std::min(heat_map.values.size(), heat_map.row_labels.size() * column_count); ++i) {
        const double value = heat_map.values[i].value_or(NAN);
        if (!is_drawable(value)) {
            continue;
        }
        auto& worst_value =
            rows[i / column_count / rows_per_block][i % column_count / columns_per_block];
        if (!worst_value || (value < *worst_value) == heat_map.is_lower_worse) {
            worst_value = value;
        }
        scale_minimum = is_first_value ? value : std::min(scale_minimum, value);
        scale_maximum = is_first_value ? value : std::max(scale_maximum, value);
        is_first_value = false;
    }
    scale_minimum = compute_shading_minimum(scale_minimum, scale_maximum);
}

std::string HeatMapBlocks::format_block_size_suffix() const {
    const auto cells_per_block = rows_per_block * columns_per_block;
    return cells_per_block > 1
               ? "; each block shows the worst of " + std::to_string(cells_per_block)
               : "";
}

std::size_t HeatMapBlocks::get_shade_level(double value, std::size_t level_count) const {
    const double fraction = scale_maximum > scale_minimum
                                ? (value - scale_minimum) / (scale_maximum - scale_minimum)
                                : 0;
    return std::min(static_cast<std::size_t>(fraction * static_cast<double>(level_count)),
                    level_count - 1);
}

}  // namespace linkmeter
