#pragma once

#include <string>
#include <vector>

#include "launch/local_job.hpp"
#include "os/environment.hpp"

namespace linkmeter {

/// The job as the launcher's environment variables describe it before MPI_Init.
struct LaunchInfo {
    std::string launcher_name;  ///< empty if no known launcher is detected
    int rank = 0;
    int rank_count = 1;
    /// The host names of the job. Empty unless the launcher is srun.
    std::vector<std::string> hosts;
};

LaunchInfo read_launch_info(const Environment& environment);

/// Extracts a short name such as "Open MPI v4.1.4" from `library_version`.
std::string get_mpi_library_name(const std::string& library_version);

/// Returns true if the MPI library is known not to work under the launcher. MPI is not initialized.
bool is_launcher_incompatible(const LaunchInfo& launch_info, const Environment& environment,
                              const std::string& library_version);
std::string format_launcher_mismatch(const LaunchInfo& launch_info,
                                     const std::string& library_version);

/// Returns the CPUs allocated to the job on this node, regardless of this rank's binding.
/// `cpuset_cpus` are the CPUs of the cgroup's cpuset.
CpuSet get_job_cpus(const LocalJob& job, const Environment& environment, const CpuSet& cpuset_cpus);

}  // namespace linkmeter
