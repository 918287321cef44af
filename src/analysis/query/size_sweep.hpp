#pragma once

#include <cstddef>
#include <optional>

#include "analysis/query/selection.hpp"

namespace linkmeter {

/// Returns the transfer size at which the bandwidth reaches half of its measured maximum.
/// `sweep_results` holds one route's results at several sizes. Returns std::nullopt unless there is
/// a size on each side of that point and the second largest size reaches 80% of the maximum.
std::optional<std::size_t> compute_half_peak_bytes(const ResultSelection& sweep_results);

}  // namespace linkmeter
