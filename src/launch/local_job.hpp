#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/cpu_set.hpp"
#include "os/environment.hpp"

namespace linkmeter {

inline constexpr int max_local_rank_count = 4096;
/// The value of LocalJob::launcher_name in a Slurm job step.
inline constexpr const char* slurm_launcher_name = "Slurm";

/// The process that started this node's ranks.
struct LauncherProcess {
    /// Empty if the process cannot be found.
    CpuSet cpus;
    std::vector<std::string> arguments;
};

/// What one rank can determine about the job's ranks on this node without communication.
struct LocalJob {
    std::string launcher_name;  ///< empty if no launcher is detected
    int local_rank = 0;
    /// The CPUs that each local rank may use. Another rank's entry is empty if unknown. Ranks whose
    /// entries are equal are not bound individually, so LaunchPlan divides those CPUs among them.
    std::vector<CpuSet> allowed_cpus_by_rank;
    /// The CPUs of the whole job on this node, identical on every rank. Empty if unknown. A rank
    /// whose allowed CPUs equal this set has no binding of its own.
    CpuSet job_cpus;
    /// This rank's affinity if it was changed after Slurm set it, for example by taskset; otherwise
    /// empty. LaunchPlan keeps it unchanged.
    CpuSet affinity_override_cpus;
    /// If false, the last entry of `allowed_cpus_by_rank` is that of `local_rank`.
    bool is_rank_count_known = true;
    /// The resources per rank requested from the scheduler; zero if not requested.
    int threads_per_rank = 0;
    int gpus_per_rank = 0;
};

/// `process_cpus` is this process's affinity. `find_launcher` receives the name of an environment
/// variable that is set in the ranks but not in the launcher. Throws InputError if the launcher's
/// variables are invalid.
LocalJob read_local_job(const Environment& environment, const CpuSet& process_cpus,
                        const std::function<LauncherProcess(const std::string&)>& find_launcher);

}  // namespace linkmeter
