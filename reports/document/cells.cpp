#include "reports/document/cells.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "util/statistics.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

std::optional<Cell> find_failure_cell(const ResultSelection& results) {
    for (const auto* result : results) {
        if (result->status == Status::failed) {
            return Cell("FAIL", TextStyle::bad);
        }
        if (result->status == Status::timed_out) {
            return Cell(result->is_stalled ? "STALL" : "TIMEOUT", TextStyle::bad);
        }
    }
    return std::nullopt;
}

}  // namespace

Cell make_value_cell(const ResultSelection& results, double scale) {
    const auto values = get_values(results);
    return find_failure_cell(results).value_or(
        values.empty() ? Cell("-", TextStyle::faint)
                       : Cell(format_value(compute_median(values) * scale)));
}

Row make_value_cells(const ResultSelection& results) {
    return {make_value_cell(results)};
}

Row make_microsecond_cells(const ResultSelection& results) {
    return {make_value_cell(results, results.front()->unit == Unit::nanoseconds ? 1e-3 : 1)};
}

bool exceeds_peak(double value, const PathLimit& limit) {
    return limit.theoretical_peak > 0 &&
           value > *limit.theoretical_peak * (limit.is_confirmed ? 1.005 : 1.05);
}

Cell make_percentage_cell(double value, const PathLimit& limit) {
    if (!limit.theoretical_peak || *limit.theoretical_peak <= 0) {
        return {};
    }
    if (exceeds_peak(value, limit)) {
        return {"over", limit.is_confirmed ? TextStyle::bad : TextStyle::warning};
    }
    return {fmt::format("{:.0f}%", 100 * value / *limit.theoretical_peak), TextStyle::faint};
}

CellBuilder make_percentage_builder(const PathLimits& limits) {
    return [&limits](const ResultSelection& results) -> Row {
        const auto values = get_values(results);
        if (values.empty() || find_failure_cell(results)) {
            return {make_value_cell(results), {}};
        }
        return {make_value_cell(results),
                make_percentage_cell(compute_median(values), limits.get_limit(*results.front()))};
    };
}

CellBuilder make_total_percentage_builder(const PathLimits& limits) {
    return [&limits](const ResultSelection& results) -> Row {
        const auto values = get_values(results);
        if (values.empty() || find_failure_cell(results)) {
            return {make_value_cell(results), {}};
        }
        const double total = std::reduce(values.begin(), values.end());
        return {format_value(total),
                make_percentage_cell(total, limits.get_aggregate_limit(filter_measured(results)))};
    };
}

std::string format_path_peak(const PathLimit& limit) {
    return limit.theoretical_peak ? format_value(*limit.theoretical_peak) : "unknown";
}

std::string format_size_range(const ResultSelection& results) {
    if (results.empty()) {
        return {};
    }
    const auto [smallest_result, largest_result] = std::ranges::minmax(results, {}, &Result::bytes);
    return format_size(smallest_result->bytes) +
           (smallest_result->bytes == largest_result->bytes
                ? ""
                : " to " + format_size(largest_result->bytes));
}

}  // namespace linkmeter
