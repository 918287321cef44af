#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/advice/advice.hpp"
#include "analysis/advice/transfer_strategies.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

enum class AdviceSource : std::uint8_t { run_file, measurement, topology_file };
constexpr auto get_enum_names(AdviceSource /*tag*/) {
    return std::array{"run_file", "measurement", "topology_file"};
}

/// Advice and the data source that it was computed from.
struct AdviceReport {
    const Run* run;
    Advice advice;
    AdviceSource data_source;
    std::string input_file;
    std::vector<StrategyAdvice> strategy_advice;
};

/// Shell commands that start one rank per GPU. A command may span several lines.
struct LaunchCommands {
    std::vector<std::string> exec_commands;
    /// The remaining commands do not need linkmeter. Each is empty if it cannot select the GPUs and
    /// CPUs; `srun_command` is also empty if the run was not allocated the whole node.
    std::string srun_command;
    std::string mpirun_command;
    std::vector<std::string> numactl_commands;
};

LaunchCommands build_launch_commands(const AdviceReport& report, const GpuList& gpus);
/// Returns true if `exec` needs --gpu to use only `gpus`.
bool needs_gpu_option(const AdviceReport& report, const GpuList& gpus);
GpuList get_advised_gpus(const Advice& advice);

/// Builds the GPU affinity table and the launch commands for the report of `run`.
Document build_placement_sections(const Run& run);
/// Formats the advice sections, followed by the launch commands, which are never word-wrapped.
std::string format_advice_text(const AdviceReport& report, bool use_color);
std::string format_advice_json(const AdviceReport& report);

std::string format_launch_text(const LaunchTable& table, bool use_color);
std::string format_launch_json(const LaunchTable& table);

/// Returns "NAME=value NAME=value", quoted for a shell.
std::string format_shell_assignments(const EnvironmentAssignments& variables);
std::vector<std::string> collect_ids(const auto& components) {
    std::vector<std::string> ids;
    ids.reserve(components.size());
    for (const auto* component : components) {
        ids.push_back(component->id);
    }
    return ids;
}

}  // namespace linkmeter
