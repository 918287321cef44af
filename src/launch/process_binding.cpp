#include "launch/process_binding.hpp"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <numeric>
#include <system_error>

#include "os/file_input.hpp"
#include "platform/system_files.hpp"
#include "util/text.hpp"

// Uses system calls directly, because hwloc would have to load the topology a second time.

namespace linkmeter {
namespace {

/// The maximum number of CPUs or NUMA nodes that Linux supports.
constexpr int mask_bit_count = 8192;
using AffinityMask = std::array<cpu_set_t, mask_bit_count / CPU_SETSIZE>;

AffinityMask make_affinity_mask(const std::vector<int>& bits) {
    AffinityMask mask{};
    for (const int bit : bits) {
        CPU_SET_S(bit, sizeof(mask), mask.data());
    }
    return mask;
}

CpuSet get_cpu_affinity(pid_t pid) {
    AffinityMask mask{};
    sched_getaffinity(pid, sizeof(mask), mask.data());
    CpuSet cpus;
    for (int cpu = 0; cpu < mask_bit_count; ++cpu) {
        if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) {
            cpus.ids.push_back(cpu);
        }
    }
    return cpus;
}

std::string read_proc_file(pid_t pid, const char* file_name) {
    return read_system_file(fmt::format("/proc/{}/{}", pid, file_name));
}

bool is_launcher(pid_t pid) {
    constexpr std::array launcher_names{"mpirun",    "mpiexec",   "orte",  "prte",
                                        "hydra_pmi", "pmi_proxy", "palsd", "flux-shell"};
    return std::ranges::any_of(launcher_names,
                               [command = read_proc_file(pid, "comm")](const char* name) {
                                   return command.starts_with(name);
                               });
}

}  // namespace

Environment read_process_environment() {
    Environment environment;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        const std::string text = *variable;
        const auto separator_position = text.find('=');
        environment.emplace(text.substr(0, separator_position),
                            text.substr(separator_position + 1));
    }
    return environment;
}

CpuSet get_process_cpus() {
    return get_cpu_affinity(0);
}

bool bind_process(int pid, const CpuSet& cpus) {
    const auto mask = make_affinity_mask(cpus.ids);
    return sched_setaffinity(pid, sizeof(mask), mask.data()) == 0;
}

CpuSet widen_affinity_to_cpuset() {
    CpuSet all_cpus{std::vector<int>(mask_bit_count)};
    std::iota(all_cpus.ids.begin(), all_cpus.ids.end(), 0);
    bind_process(0, all_cpus);
    return get_process_cpus();
}

bool has_memory_policy() {
    int mode = MPOL_DEFAULT;
    syscall(SYS_get_mempolicy, &mode, nullptr, 0, nullptr, 0);
    return mode != MPOL_DEFAULT;
}

LauncherProcess find_launcher(const std::string& rank_variable) {
    const std::string separator(1, '\0');
    const auto variable_prefix = separator + rank_variable + "=";
    std::vector<pid_t> ancestor_pids;
    // A parent outside this PID namespace has pid 0.
    for (pid_t pid = getppid(); pid > 0;
         pid = parse_number<int>(find_field_value(read_proc_file(pid, "status"), "PPid"))
                   .value_or(0)) {
        if ((separator + read_proc_file(pid, "environ")).find(variable_prefix) ==
            std::string::npos) {
            ancestor_pids.push_back(pid);
        }
    }
    if (ancestor_pids.empty()) {
        return {};
    }
    const auto known_launcher = std::ranges::find_if(ancestor_pids, is_launcher);
    const pid_t launcher_pid =
        known_launcher != ancestor_pids.end() ? *known_launcher : ancestor_pids.front();
    return {.cpus = get_cpu_affinity(launcher_pid),
            .arguments = split_string(read_proc_file(launcher_pid, "cmdline"), separator)};
}

std::vector<std::string> apply_rank_binding(const RankBinding& binding) {
    std::vector<std::string> warnings;
    const auto add_warning = [&](const std::string& target) {
        const auto cause = std::generic_category().message(errno);
        warnings.push_back(
            fmt::format("cannot bind rank {} to {}: {}", binding.rank, target, cause));
    };
    for (const auto& [name, value] : binding.variables) {
        setenv(name.c_str(), value.c_str(), 1);
    }
    if (!bind_process(0, binding.cpus)) {
        add_warning("CPUs " + to_string(binding.cpus));
    }
    // Use MPOL_PREFERRED, because with MPOL_BIND a rank that exhausts its NUMA node is killed.
    if (binding.memory_numa_node != nullptr) {
        const auto numa_node_mask = make_affinity_mask({binding.memory_numa_node->get_os_index()});
        if (syscall(SYS_set_mempolicy, MPOL_PREFERRED, numa_node_mask.data(), mask_bit_count) !=
            0) {
            add_warning(binding.memory_numa_node->id);
        }
    }
    return warnings;
}

}  // namespace linkmeter
