#pragma once

#include <optional>

#include "model/run.hpp"
#include "probes/case.hpp"

namespace linkmeter {

/// Plans a soak test of `seconds` as at most 60 steps. Each step cycles through the loads until its
/// end time.
Cases plan_soak(const Machine& machine, double seconds);

/// The end time of a soak step in seconds; nullopt for any other case.
std::optional<double> get_soak_step_end_seconds(const Case& planned_case);

/// Moves the measured results of the soak steps from `run.results` into the rate traces of
/// `run.soak_traces`. Of the unmeasured results, `run.results` keeps only the first for each
/// source, destination, metric and status.
void build_soak_traces(Run& run);

}  // namespace linkmeter
