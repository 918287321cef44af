#pragma once

#include "analysis/evaluation/evaluation.hpp"

namespace linkmeter {

/// Evaluates one node's run: filters its results, attaches expectations, compares, localizes faults
/// and applies the rules. A run without a profile, such as a passive check, is evaluated on
/// inventory and telemetry only. Throws InputError for an invalid clause or an incompatible
/// baseline.
Evaluation evaluate_run(const Run& run, const Criteria& criteria = {});

/// The first step of `evaluate_run`. Removes network results, and marks as unmeasured the results
/// of GPUs that another process started to use during the run. Returns std::nullopt if nothing
/// changes. The indices in an Evaluation refer to `original_run`, not to the returned run.
std::optional<Run> filter_contaminated_results(const Run& original_run);

}  // namespace linkmeter
