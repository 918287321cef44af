#include "cluster/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "util/host_range.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr const char* open_mpi_launcher = "Open MPI's mpirun";
constexpr const char* hydra_launcher = "MPICH's mpiexec";
constexpr const char* srun_launcher = "srun";

struct LauncherVariables {
    const char* launcher_name;
    /// A variable that only this launcher sets.
    const char* marker_variable;
    const char* rank_variable;
    const char* rank_count_variable;
};

// Order matters: under mpirun in a Slurm allocation, Slurm's variables describe mpirun's daemon.
constexpr std::array known_launchers{
    LauncherVariables{open_mpi_launcher, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK",
                      "OMPI_COMM_WORLD_SIZE"},
    LauncherVariables{hydra_launcher, "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE"},
    LauncherVariables{srun_launcher, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID",
                      "SLURM_STEP_NUM_TASKS"},
    LauncherVariables{"this launcher", "PMI_SIZE", "PMI_RANK", "PMI_SIZE"}};

int read_integer_variable(const Environment& environment, const char* variable, int default_value) {
    return parse_number<int>(get_variable(environment, variable).value_or(""))
        .value_or(default_value);
}

}  // namespace

LaunchInfo read_launch_info(const Environment& environment) {
    for (const auto& variables : known_launchers) {
        if (environment.contains(variables.marker_variable)) {
            LaunchInfo launch_info{
                variables.launcher_name,
                read_integer_variable(environment, variables.rank_variable, 0),
                read_integer_variable(environment, variables.rank_count_variable, 1)};
            if (launch_info.launcher_name == srun_launcher) {
                launch_info.hosts =
                    expand_hosts(get_variable(environment, "SLURM_STEP_NODELIST").value_or(""));
            }
            return launch_info;
        }
    }
    return {};
}

std::string get_mpi_library_name(const std::string& library_version) {
    auto line = library_version.substr(0, library_version.find_first_of(",\n"));
    std::ranges::replace(line, '\t', ' ');
    return join_strings(split_string(line, " "), " ");
}

bool is_launcher_incompatible(const LaunchInfo& launch_info, const Environment& environment,
                              const std::string& library_version) {
    if (library_version.starts_with("Open MPI")) {
        return launch_info.launcher_name == hydra_launcher && !environment.contains("PMIX_RANK");
    }
    // MPICH works under Open MPI's mpirun only if it was configured with PMIx. Its version string
    // includes the configure options.
    return library_version.starts_with("MPICH") && launch_info.launcher_name == open_mpi_launcher &&
           to_lower_case(library_version).find("pmix") == std::string::npos;
}

std::string format_launcher_mismatch(const LaunchInfo& launch_info,
                                     const std::string& library_version) {
    return fmt::format(
        "wrong launcher: {} started {}, but the MPI helper uses {}, which would run each rank as a "
        "separate job. {}, or build the helper for this launcher's MPI with `make install "
        "PART=mpi`",
        launch_info.launcher_name, format_count(launch_info.rank_count, "rank"),
        get_mpi_library_name(library_version),
        launch_info.launcher_name == srun_launcher
            ? "Pass --mpi=pmix (Open MPI) or --mpi=pmi2 (MPICH) to srun"
            : "Use the mpirun of that MPI library");
}

CpuSet get_job_cpus(const LocalJob& job, const Environment& environment,
                    const CpuSet& cpuset_cpus) {
    // If the job is allocated every CPU of the cpuset, use them all, even those outside the tasks'
    // CPU masks. The count is checked because Slurm may be configured without cpusets.
    if (job.launcher_name == slurm_launcher_name &&
        read_integer_variable(environment, "SLURM_CPUS_ON_NODE", 0) >= cpuset_cpus.size()) {
        return cpuset_cpus;
    }
    std::set<int> cpus(job.job_cpus.ids.begin(), job.job_cpus.ids.end());
    for (const auto& rank_cpus : job.allowed_cpus_by_rank) {
        cpus.insert(rank_cpus.ids.begin(), rank_cpus.ids.end());
    }
    return {{cpus.begin(), cpus.end()}};
}

}  // namespace linkmeter
