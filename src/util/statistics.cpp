#include "util/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace linkmeter {

double compute_quantile(std::vector<double> values, double fraction) {
    std::ranges::sort(values);
    const double rank = fraction * static_cast<double>(values.size() - 1);
    const double lower_rank = std::floor(rank);
    return std::lerp(values.at(static_cast<std::size_t>(lower_rank)),
                     values.at(static_cast<std::size_t>(std::ceil(rank))), rank - lower_rank);
}

}  // namespace linkmeter
