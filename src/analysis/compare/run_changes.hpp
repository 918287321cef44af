#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace linkmeter {

/// The results of one quantity (see RateClassifier) that all became worse, or all became better, by
/// more than the run-to-run noise of a healthy node. docs/comparing.md gives the thresholds.
struct RateChange {
    std::string label;  ///< the quantity, for example "H2D: copy engine, pinned"
    std::size_t case_count = 0;
    bool is_worse = false;
    /// The result with the largest change, from the later run, and its value in the earlier run.
    Result later_result;
    double earlier_value = 0;
};

/// The differences between two runs of one node. Components are matched by bus id.
struct RunChanges {
    /// Changes of components, links, versions and error counters, one sentence each.
    std::vector<std::string> descriptions;
    /// The regressions, then the improvements, each sorted by descending relative change.
    std::vector<RateChange> rate_changes;
    /// The components of the later run that would explain the regressions.
    std::vector<std::string> suspect_component_ids;
    /// The numbers of observations that are in both runs, only in the earlier run, and only in the
    /// later run.
    std::size_t compared_count = 0;
    std::size_t only_earlier_count = 0;
    std::size_t only_later_count = 0;
};

RunChanges compute_run_changes(const Run& earlier_run, const Run& later_run);

}  // namespace linkmeter
