#pragma once

#include <string>
#include <vector>

#include "analysis/fleet/node_summary.hpp"

// Loads the runs of a fleet and selects the newest run of each host.

namespace linkmeter {

struct LoadedRuns {
    /// Owns the attributes and cases that `summaries` point to.
    std::vector<InternPool> intern_pools;
    /// The newest run of each host, sorted by node name.
    std::vector<NodeSummary> summaries;
    std::vector<Finding> unreadable_findings;
    /// The number of files that are older runs of the hosts in `summaries`, or fleet baselines.
    std::size_t ignored_run_count = 0;
};

/// Returns "n1" for "n1.hpc.example". An IP address or a name with special characters is returned
/// unchanged.
std::string strip_domain(const std::string& host);

/// Loads and evaluates the runs on several threads.
LoadedRuns load_runs(const FleetRunSource& run_source, const FleetCriteria& criteria);

}  // namespace linkmeter
