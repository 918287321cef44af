#include "analysis/query/size_sweep.hpp"

#include <algorithm>
#include <cmath>

#include "util/units.hpp"

namespace linkmeter {

std::optional<std::size_t> compute_half_peak_bytes(const ResultSelection& sweep_results) {
    auto points = filter_measured(sweep_results);
    std::erase_if(points, [](const Result* point) { return *point->value <= 0; });
    if (points.size() < 3) {
        return std::nullopt;
    }
    std::ranges::sort(points, {}, &Result::bytes);
    const double max_rate = std::ranges::max(get_values(points));
    const double half_rate = max_rate / 2;
    const auto first_above = std::ranges::find_if(
        points, [&](const Result* point) { return *point->value >= half_rate; });
    if (first_above == points.begin() || *points[points.size() - 2]->value < 0.8 * max_rate) {
        return std::nullopt;
    }
    // Copy time is linear in size, so `deficit_bytes` and `excess_bytes` are linear in size too,
    // and the interpolation is exact for any spacing of the sizes.
    const auto get_bytes = [](const Result* point) { return static_cast<double>(point->bytes); };
    const auto get_duration = [&](const Result* point) { return get_bytes(point) / *point->value; };
    const auto* last_below = *(first_above - 1);
    const double deficit_bytes = (half_rate * get_duration(last_below)) - get_bytes(last_below);
    const double excess_bytes = get_bytes(*first_above) - (half_rate * get_duration(*first_above));
    const double half_peak_bytes = std::lerp(get_bytes(last_below), get_bytes(*first_above),
                                             deficit_bytes / (deficit_bytes + excess_bytes));
    return std::isfinite(half_peak_bytes) ? std::optional(clamp_to_bytes(half_peak_bytes))
                                          : std::nullopt;
}

}  // namespace linkmeter
