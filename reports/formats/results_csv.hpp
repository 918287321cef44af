#pragma once

#include <string>

#include "analysis/evaluation/evaluation.hpp"

namespace linkmeter {

/// Renders one row per result and one per soak test data point.
std::string render_results_csv(const Run& run, const Evaluation& evaluation);

}  // namespace linkmeter
