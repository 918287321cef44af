#pragma once

#include <string>

#include "analysis/query/path_limits.hpp"
#include "reports/document/pivot_table.hpp"

// Table cells for measured values and their theoretical peaks.

namespace linkmeter {

/// Returns the median of `results` times `scale`, or a failure marker if any of them failed.
Cell make_value_cell(const ResultSelection& results, double scale = 1);
Row make_value_cells(const ResultSelection& results);
/// Like `make_value_cells`, but converts latencies from ns to µs.
Row make_microsecond_cells(const ResultSelection& results);

/// Returns true if `value` exceeds the theoretical peak by more than 0.5%, or by more than 5% if
/// the peak is not confirmed.
bool exceeds_peak(double value, const PathLimit& limit);
/// Returns `value` as a percentage of the theoretical peak, such as "88%", or "over" if
/// `exceeds_peak` is true.
Cell make_percentage_cell(double value, const PathLimit& limit);
/// Returns a builder of two cells: the median of the results, and the median as a percentage of
/// the theoretical peak. All results of a cell must have the same peak.
CellBuilder make_percentage_builder(const PathLimits& limits);
/// Returns a builder of two cells: the total bandwidth of concurrent transfers, and the total as a
/// percentage of their combined theoretical peak.
CellBuilder make_total_percentage_builder(const PathLimits& limits);

std::string format_path_peak(const PathLimit& limit);
/// Returns the transfer sizes of `results`, such as "64 MiB" or "64 MiB to 128 MiB".
std::string format_size_range(const ResultSelection& results);

}  // namespace linkmeter
