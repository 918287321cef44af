#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "reports/document/figure.hpp"

// Reduces many values to histogram bins or heat map blocks, for all output formats.

namespace linkmeter {

/// Returns true if `value` is finite and its magnitude is below 1e16, so that it can be formatted
/// as a size or a date. Only corrupt input has other values.
bool is_drawable(double value);

/// Returns the smallest value of the form 1, 2 or 5 times a power of ten that is >= `min_step`.
double round_up_step(double min_step);

struct HistogramBins {
    double first_edge = 0;
    double width = 1;
    std::vector<std::size_t> counts;  ///< empty if no value is drawable

    [[nodiscard]] double get_edge(std::size_t bin_index) const {
        return first_edge + width * static_cast<double>(bin_index);
    }
};

/// Returns up to about `max_bin_count` bins whose edges are round numbers.
HistogramBins compute_bins(const std::vector<double>& values, std::size_t max_bin_count);

/// A heat map reduced to at most `max_block_count` blocks in each dimension.
struct HeatMapBlocks {
    HeatMapBlocks(const HeatMap& heat_map, std::size_t max_block_count);

    /// Maps `value` from [`scale_minimum`, `scale_maximum`] to [0, `level_count` - 1].
    [[nodiscard]] std::size_t get_shade_level(double value, std::size_t level_count) const;
    /// Returns a legend suffix that states the cells per block, or "" if each block is one cell.
    [[nodiscard]] std::string format_block_size_suffix() const;

    std::size_t rows_per_block;
    std::size_t columns_per_block;
    /// The worst value in each block, indexed by block row and then by block column.
    std::vector<std::vector<std::optional<double>>> rows;
    double scale_minimum = 0;  ///< the value with the lightest shade
    double scale_maximum = 0;  ///< the value with the darkest shade
};

/// Returns the value that gets the lightest shade. The scale spans at least 25% of `max_value`, so
/// that measurement noise does not give nearly equal values very different shades.
double compute_shading_minimum(double min_value, double max_value);

}  // namespace linkmeter
