#pragma once

#include "run/supervisor.hpp"
#include "workflow/node_evaluator.hpp"

// The steps of `linkmeter check` and `linkmeter soak`: measure, remeasure, evaluate and save.

namespace linkmeter {

struct EvaluatedRun {
    Run run;
    Evaluation evaluation;
};

/// A `job` without a request is a passive check. The run is saved in the history of `evaluator`.
EvaluatedRun run_node_check(Platform& platform, const Job& job, const Timeouts& timeouts,
                            const InterruptMonitor& interrupts, NodeEvaluator& evaluator,
                            const ProgressCallback& report_progress = {});

/// `job.soak_seconds` is the duration of the load, which follows the cases of `job.request`.
EvaluatedRun run_soak_test(Platform& platform, const Job& job, const Timeouts& timeouts,
                           const InterruptMonitor& interrupts, const Criteria& criteria,
                           const ProgressCallback& report_progress = {});

}  // namespace linkmeter
