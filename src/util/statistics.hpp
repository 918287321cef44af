#pragma once

#include <vector>

namespace linkmeter {

/// Returns the `fraction` quantile with linear interpolation. `values` must not be empty.
double compute_quantile(std::vector<double> values, double fraction);

inline double compute_median(const std::vector<double>& values) {
    return compute_quantile(values, 0.5);
}

}  // namespace linkmeter
