#pragma once

#include <string>
#include <vector>

#include "analysis/advice/rank_binding.hpp"
#include "launch/local_job.hpp"
#include "os/environment.hpp"

// CPU affinity, memory policy and environment of this process and of its launcher.

namespace linkmeter {

Environment read_process_environment();
CpuSet get_process_cpus();
/// A `pid` of zero means this process. Returns false and sets errno on failure.
bool bind_process(int pid, const CpuSet& cpus);
/// Sets this process's affinity to all CPUs of its cgroup's cpuset, and returns them.
CpuSet widen_affinity_to_cpuset();
/// Returns true if numactl or the launcher has already set a NUMA memory policy.
bool has_memory_policy();

/// Returns the nearest ancestor process that lacks `rank_variable` and has a known launcher name,
/// or else the nearest ancestor that lacks the variable. The name is checked because a container
/// runtime between launcher and rank also lacks the variable, but has only one rank's affinity.
LauncherProcess find_launcher(const std::string& rank_variable);

/// Sets the affinity, memory policy and variables of this process. Returns a warning per failure.
std::vector<std::string> apply_rank_binding(const RankBinding& binding);

}  // namespace linkmeter
