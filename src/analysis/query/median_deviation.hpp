#pragma once

#include <cmath>
#include <vector>

#include "util/statistics.hpp"

namespace linkmeter {

/// Returns the median absolute deviation from `center`, which is robust against outliers.
inline double compute_median_deviation(std::vector<double> values, double center) {
    for (auto& value : values) {
        value = std::abs(value - center);
    }
    return compute_median(values);
}

}  // namespace linkmeter
