#pragma once

#include <memory>
#include <optional>
#include <string>

#include "analysis/advice/rank_binding.hpp"
#include "launch/launch_plan.hpp"
#include "platform/platform.hpp"

// The steps of `linkmeter exec`: discover the node, plan the rank bindings and bind this rank.

namespace linkmeter {

struct RankLaunchRequest {
    /// The path of a run file whose measurements guide the plan.
    std::optional<std::string> run_file;
    LaunchOptions options;
};

struct RankLaunchPlan {
    /// The topology and measurements of the planned node. `table` holds pointers into this run.
    std::unique_ptr<Run> node_run;
    LaunchTable table;
};

/// Plans the binding of this rank, or of all of `rank_count` hypothetical ranks, and changes
/// nothing. If the run file describes a different node, the plan is for that node. Throws if
/// discovery fails, and InputError for an invalid request.
RankLaunchPlan plan_rank_bindings(Platform& platform, const RankLaunchRequest& request,
                                  std::optional<int> rank_count);

/// Binds this process to its rank's GPU, CPUs, memory and NIC, and returns the warnings. If
/// discovery fails, the process stays unbound. Throws InputError for an invalid request.
std::vector<std::string> bind_current_rank(Platform& platform, const RankLaunchRequest& request);

}  // namespace linkmeter
