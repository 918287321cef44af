#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/evaluation/evaluation.hpp"
#include "analysis/query/path_limits.hpp"
#include "reports/document/document.hpp"

// The key bandwidth metrics of a node, for one run and across its history.

namespace linkmeter {

/// A component's best bandwidth of one type, such as H2D, at a transfer size of at least 16 MiB.
struct KeyMetric {
    std::string title;  ///< the type, such as "Host to GPU (H2D)"
    std::string component_id;
    const Result* result;
};

std::vector<KeyMetric> find_key_metrics(const Run& run);

/// Returns the components named by a warning or critical finding.
std::vector<std::string> find_faulty_component_ids(const FindingSet& finding_set);

/// Returns bar charts of the key metrics relative to their theoretical peaks. A bar is marked as
/// faulty if a warning or critical finding names its component and its result is below a threshold.
std::vector<Figure> build_key_metric_charts(const Run& run, const Evaluation& evaluation,
                                            const PathLimits& limits);

/// A node's saved runs, newest first. They are loaded lazily, because only the HTML and Markdown
/// reports use them.
struct SavedRuns {
    std::size_t count = 0;
    /// Loads the run with the given index, which must be below `count`. Returns nullopt if the run
    /// file cannot be read.
    std::function<std::optional<Run>(std::size_t)> load_run;
};

/// Compares the key metrics of `run` with those of the 60 newest saved runs. Returns no sections if
/// no saved run has a key metric.
Document build_history_sections(const Run& run, const SavedRuns& saved_runs);

}  // namespace linkmeter
