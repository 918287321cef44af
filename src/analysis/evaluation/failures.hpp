#pragma once

#include <optional>
#include <string>

#include "analysis/evaluation/finding_code.hpp"
#include "model/run.hpp"

namespace linkmeter {

/// Returns `stalled`, `wrong_data` or `case_failed` if `result` is a failure, and std::nullopt
/// otherwise. A timed-out result is a failure only if `is_run_complete` is true.
std::optional<FindingCode> get_failure_code(const Result& result, bool is_run_complete);

/// Describes the case of the failed or skipped `result`, followed by its invalid value or by the
/// reason why it has no value.
std::string describe_outcome(const Result& result);

/// Returns true if an endpoint of `result` is a broken GPU. The rules ignore such a result, because
/// the broken GPU has its own finding.
bool involves_broken_gpu(const Machine& machine, const Result& result);

}  // namespace linkmeter
