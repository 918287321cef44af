#pragma once

#include "analysis/evaluation/evaluation.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

/// Builds the terminal report. The verdict comes last so that it stays on screen.
Document build_run_report(const Run& run, const Evaluation& evaluation);

}  // namespace linkmeter
