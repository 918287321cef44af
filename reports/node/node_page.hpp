#pragma once

#include "reports/node/key_metrics.hpp"

namespace linkmeter {

/// Builds the node page, which is the content of the HTML and Markdown reports: the verdict, the
/// topology diagram, all tables of the terminal report, and the data needed to identify components
/// and reproduce the measurement.
Document build_node_page(const Run& run, const Evaluation& evaluation,
                         const SavedRuns& saved_runs = {});

}  // namespace linkmeter
