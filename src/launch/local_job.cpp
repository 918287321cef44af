#include "launch/local_job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

struct MpiLauncherVariables {
    const char* name;
    const char* rank_variable;
    const char* rank_count_variable;
};

// Checked before Slurm: under mpirun in an allocation, SLURM_LOCALID belongs to mpirun's daemon.
constexpr std::array mpi_launchers{
    MpiLauncherVariables{"Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    MpiLauncherVariables{"MPICH", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    MpiLauncherVariables{"PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    MpiLauncherVariables{"MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    MpiLauncherVariables{"Flux", "FLUX_TASK_LOCAL_ID", ""}};

std::string read_trimmed_variable(const Environment& environment, const std::string& name) {
    return trim_whitespace(get_variable(environment, name).value_or(""));
}

int read_bounded_variable(const Environment& environment, const std::string& name, int min_value,
                          int max_value) {
    const auto text = read_trimmed_variable(environment, name);
    const auto number = parse_number<int>(text);
    if (!number || *number < min_value || *number > max_value) {
        throw InputError(fmt::format("{} is '{}', expected an integer from {} to {}", name,
                                     sanitize_text(text), min_value, max_value));
    }
    return *number;
}

/// `rank_count` is zero if the launcher does not export the number of local ranks.
LocalJob make_local_job(const Environment& environment, const std::string& launcher_name,
                        const std::string& rank_variable, int rank_count) {
    const int rank = read_bounded_variable(
        environment, rank_variable, 0, (rank_count > 0 ? rank_count : max_local_rank_count) - 1);
    return {.launcher_name = launcher_name,
            .local_rank = rank,
            .allowed_cpus_by_rank = std::vector<CpuSet>(std::max(rank_count, rank + 1)),
            .is_rank_count_known = rank_count > 0};
}

/// Returns true if Open MPI bound this rank by its default policy, which `exec` may override.
/// Returns false if the user requested the binding, which must be kept.
bool is_bound_by_default(const Environment& environment, const LauncherProcess& launcher) {
    const auto is_binding_option = [](const std::string& text) {
        constexpr std::array keywords{
            "bind-to",  "binding_policy", "cpu-set",  "cpu_set",  "cpu-list",
            "cpu_list", ":pe=",           "pe-list=", "rankfile", "cpus_per"};
        return std::ranges::any_of(keywords,
                                   [lower_case_text = to_lower_case(text)](const char* keyword) {
                                       return lower_case_text.find(keyword) != std::string::npos;
                                   });
    };
    // Open MPI 4 exports its options as variables; Open MPI 5 does not.
    const bool has_binding_variable = std::ranges::any_of(environment, [&](const auto& variable) {
        return (variable.first.starts_with("OMPI_MCA_") ||
                variable.first.starts_with("PRTE_MCA_")) &&
               is_binding_option(variable.first + " " + variable.second);
    });
    const auto options_end = std::ranges::find(launcher.arguments, "--");
    const bool has_binding_option =
        std::any_of(launcher.arguments.begin(), options_end, is_binding_option);
    return (environment.contains("OMPI_MCA_orte_bound_at_launch") ||
            environment.contains("PRTE_LAUNCHED")) &&
           !has_binding_variable && !has_binding_option;
}

LocalJob read_mpi_job(const Environment& environment, const MpiLauncherVariables& variables,
                      const CpuSet& process_cpus, const LauncherProcess& launcher) {
    auto job =
        make_local_job(environment, variables.name, variables.rank_variable,
                       environment.contains(variables.rank_count_variable)
                           ? read_bounded_variable(environment, variables.rank_count_variable, 1,
                                                   max_local_rank_count)
                           : 0);
    job.job_cpus = launcher.cpus;
    const bool shares_launcher_cpus =
        !launcher.cpus.empty() &&
        (process_cpus == launcher.cpus || is_bound_by_default(environment, launcher));
    std::ranges::fill(job.allowed_cpus_by_rank, shares_launcher_cpus ? launcher.cpus : CpuSet{});
    job.allowed_cpus_by_rank[job.local_rank] = shares_launcher_cpus ? launcher.cpus : process_cpus;
    return job;
}

/// Returns this node's entry of SLURM_STEP_TASKS_PER_NODE, or zero if the variable is unset. The
/// value "2(x3),1" means two tasks on each of three nodes and one task on the fourth.
int read_slurm_local_task_count(const Environment& environment) {
    const auto task_count_list = read_trimmed_variable(environment, "SLURM_STEP_TASKS_PER_NODE");
    if (task_count_list.empty()) {
        return 0;
    }
    int node_offset =
        parse_number<int>(read_trimmed_variable(environment, "SLURM_NODEID")).value_or(0);
    for (const auto& item : split_string(task_count_list, ",")) {
        const auto repeat_position = item.find("(x");
        const auto task_count = parse_number<int>(item.substr(0, repeat_position));
        const auto node_count = repeat_position == std::string::npos
                                    ? 1
                                    : parse_number<int>(item.substr(
                                          repeat_position + 2, item.size() - repeat_position - 3));
        if (!task_count || !node_count || *task_count < 1 || *task_count > max_local_rank_count ||
            *node_count < 1 || node_offset < 0) {
            break;
        }
        node_offset -= *node_count;
        if (node_offset < 0) {
            return *task_count;
        }
    }
    throw InputError(fmt::format(
        "SLURM_STEP_TASKS_PER_NODE is '{}', expected a task count from 1 to {} for this node",
        sanitize_text(task_count_list), max_local_rank_count));
}

CpuSet parse_cpu_mask(const std::string& text) {
    CpuSet cpus;
    const auto digits = to_lower_case(text.substr(text.starts_with("0x") ? 2 : 0));
    for (int bit = 0; bit < 4 * static_cast<int>(digits.size()); ++bit) {
        const auto digit = std::string_view("0123456789abcdef").find(digits.rbegin()[bit / 4]);
        if (digit == std::string::npos) {
            return {};
        }
        if (((digit >> (bit % 4)) & 1U) != 0) {
            cpus.ids.push_back(bit);
        }
    }
    return cpus;
}

/// Returns the requested GPU count per task, or zero. SLURM_GPUS_PER_TASK has the form "1" or
/// "a100:1", and SLURM_TRES_PER_TASK has the form "cpu=4,gres/gpu:a100=1".
int read_slurm_gpus_per_task(const Environment& environment) {
    auto gpu_request = read_trimmed_variable(environment, "SLURM_GPUS_PER_TASK");
    for (const auto& item :
         split_string(read_trimmed_variable(environment, "SLURM_TRES_PER_TASK"), ",")) {
        gpu_request = item.find("gpu") != std::string::npos ? item : gpu_request;
    }
    return parse_number<int>(gpu_request.substr(gpu_request.find_last_of(":=") + 1)).value_or(0);
}

/// Slurm binds each task to its allocation, and exports the CPU masks of all tasks.
LocalJob read_slurm_step(const Environment& environment, const CpuSet& process_cpus) {
    auto job = make_local_job(environment, slurm_launcher_name, "SLURM_LOCALID",
                              read_slurm_local_task_count(environment));
    job.threads_per_rank =
        parse_number<int>(read_trimmed_variable(environment, "SLURM_CPUS_PER_TASK")).value_or(0);
    job.gpus_per_rank = read_slurm_gpus_per_task(environment);
    const auto bind_type = read_trimmed_variable(environment, "SLURM_CPU_BIND_TYPE");
    const auto masks = split_string(read_trimmed_variable(environment, "SLURM_CPU_BIND_LIST"), ",");
    const bool has_masks = bind_type.find("mask_cpu") != std::string::npos && !masks.empty();
    if (bind_type.empty() || bind_type.find("none") != std::string::npos ||
        (has_masks && std::set(masks.begin(), masks.end()).size() == 1)) {
        job.job_cpus = process_cpus;
        std::ranges::fill(job.allowed_cpus_by_rank, process_cpus);
        return job;
    }
    for (std::size_t rank = 0; has_masks && rank < job.allowed_cpus_by_rank.size(); ++rank) {
        job.allowed_cpus_by_rank[rank] = parse_cpu_mask(masks[rank % masks.size()]);
    }
    if (job.allowed_cpus_by_rank[job.local_rank].empty()) {
        job.allowed_cpus_by_rank[job.local_rank] = process_cpus;
    }
    // If this rank's affinity was changed after Slurm set it, record the change separately. The
    // other ranks see only Slurm's masks, and all ranks must compute the same GPU assignment.
    job.affinity_override_cpus =
        job.allowed_cpus_by_rank[job.local_rank] != process_cpus ? process_cpus : CpuSet{};
    return job;
}

}  // namespace

LocalJob read_local_job(const Environment& environment, const CpuSet& process_cpus,
                        const std::function<LauncherProcess(const std::string&)>& find_launcher) {
    for (const auto& variables : mpi_launchers) {
        if (environment.contains(variables.rank_variable)) {
            return read_mpi_job(environment, variables, process_cpus,
                                find_launcher(variables.rank_variable));
        }
    }
    // A batch script also has SLURM_LOCALID, but is not a job step.
    if (const auto local_id_text = read_trimmed_variable(environment, "SLURM_LOCALID");
        !local_id_text.empty() &&
        (local_id_text != "0" || environment.contains("SLURM_STEP_TASKS_PER_NODE"))) {
        return read_slurm_step(environment, process_cpus);
    }
    return {.allowed_cpus_by_rank = {process_cpus}, .job_cpus = process_cpus};
}

}  // namespace linkmeter
