#include <fmt/core.h>

#include <algorithm>

#include "reports/advice/advice_report.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr const char* example_program = "./app";

std::string quote_shell_argument(const std::string& text) {
    constexpr std::string_view safe_characters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/";
    if (!text.empty() && text.find_first_not_of(safe_characters) == std::string::npos) {
        return text;
    }
    std::string quoted_text = "'";
    for (const char character : sanitize_text(text)) {
        quoted_text += character == '\'' ? "'\\''" : std::string(1, character);
    }
    return quoted_text + "'";
}

/// Joins `arguments`, with a backslash continuation before any that would exceed the line width.
std::string wrap_shell_command(const std::vector<std::string>& arguments, std::size_t indent = 0) {
    constexpr std::size_t max_line_width = 94;
    std::string text(indent, ' ');
    std::size_t line_start = 0;
    for (const auto& argument : arguments) {
        if (text.size() > indent && text.size() - line_start + argument.size() >= max_line_width) {
            text += " \\\n";
            line_start = text.size();
            text.append(indent + 4, ' ');
        } else if (text.size() > indent) {
            text += ' ';
        }
        text += argument;
    }
    return text;
}

std::string format_cpu_mask(const CpuSet& cpus) {
    std::vector<unsigned> digits(cpus.ids.back() / 4 + 1);
    for (const int cpu : cpus.ids) {
        digits.rbegin()[cpu / 4] |= 1U << (cpu % 4U);
    }
    std::string mask = "0x";
    for (const auto digit : digits) {
        mask += fmt::format("{:x}", digit);
    }
    return mask;
}

std::vector<std::string> build_numactl_arguments(const RankBinding& binding,
                                                 const std::string& prefix) {
    std::vector<std::string> arguments;
    for (const auto& variable : binding.variables) {
        arguments.push_back((arguments.empty() ? prefix : "") +
                            format_shell_assignments({variable}));
    }
    const auto memory_option =
        binding.memory_numa_node != nullptr
            ? fmt::format(" --preferred={}", binding.memory_numa_node->get_os_index())
            : "";
    arguments.push_back(fmt::format("numactl --physcpubind={}{} {}", to_string(binding.cpus),
                                    memory_option, example_program));
    return arguments;
}

/// Slurm accepts CPU masks and GPU maps only from a job that is allocated the whole node.
std::string build_srun_command(const JobAdvice& job_advice, std::size_t node_gpu_count) {
    std::vector<std::string> masks;
    std::vector<std::string> numa_node_indices;
    std::vector<std::string> gpu_ordinals;
    for (const auto& binding : job_advice.rank_bindings) {
        masks.push_back(format_cpu_mask(binding.cpus));
        gpu_ordinals.push_back(binding.variables.front().second);
        if (binding.memory_numa_node != nullptr) {
            numa_node_indices.push_back(std::to_string(binding.memory_numa_node->get_os_index()));
        }
    }
    std::vector<std::string> arguments{
        fmt::format("srun --exclusive --gpus-per-node={} --ntasks-per-node={}", node_gpu_count,
                    job_advice.rank_bindings.size()),
        "--gpu-bind=map_gpu:" + join_strings(gpu_ordinals, ","),
        "--cpu-bind=mask_cpu:" + join_strings(masks, ",")};
    if (numa_node_indices.size() == masks.size()) {
        arguments.push_back("--mem-bind=prefer,map_mem:" + join_strings(numa_node_indices, ","));
    }
    if (job_advice.rank_bindings.front().gpu->vendor == Vendor::nvidia) {
        arguments.insert(arguments.begin(), "CUDA_DEVICE_ORDER=PCI_BUS_ID");
    }
    arguments.emplace_back(example_program);
    return wrap_shell_command(arguments);
}

std::vector<std::string> build_exec_commands(const AdviceReport& report, const GpuList& gpus) {
    const auto& gpu_advice = report.advice.gpu_advice;
    std::string exec_command = "linkmeter exec";
    const bool measurement_overrides_firmware =
        std::ranges::any_of(gpu_advice, [](const GpuAdvice& advice) {
            return advice.preferred_numa_nodes != advice.binding.gpu->numa_node_ids;
        });
    if (measurement_overrides_firmware && report.data_source == AdviceSource::run_file) {
        exec_command += " --run " + quote_shell_argument(report.input_file);
    }
    if (needs_gpu_option(report, gpus)) {
        exec_command += " --gpu " + quote_shell_argument(join_strings(collect_ids(gpus), ","));
    }
    exec_command += fmt::format(" -- {}", example_program);
    return {
        wrap_shell_command(
            {fmt::format("srun --ntasks-per-node={} --cpu-bind=none", gpus.size()), exec_command}),
        wrap_shell_command({fmt::format("mpirun -n {}", gpus.size()), exec_command})};
}

}  // namespace

std::string format_shell_assignments(const EnvironmentAssignments& variables) {
    std::vector<std::string> assignments;
    for (const auto& [name, value] : variables) {
        assignments.push_back(name + "=" + quote_shell_argument(value));
    }
    return join_strings(assignments, " ");
}

bool needs_gpu_option(const AdviceReport& report, const GpuList& gpus) {
    // `exec` does not query the driver, so without --gpu it would also assign a broken GPU.
    return gpus.size() < report.advice.gpu_advice.size() ||
           std::ranges::any_of(
               report.run->machine.gpus,
               [](const Gpu& gpu) {
                   return gpu.state == GpuState::ignored || gpu.state == GpuState::broken;
               });
}

GpuList get_advised_gpus(const Advice& advice) {
    GpuList gpus;
    for (const auto& gpu_advice : advice.gpu_advice) {
        gpus.push_back(gpu_advice.binding.gpu);
    }
    return gpus;
}

LaunchCommands build_launch_commands(const AdviceReport& report, const GpuList& gpus) {
    if (gpus.empty()) {
        return {};
    }
    LaunchCommands commands{.exec_commands = build_exec_commands(report, gpus)};
    const auto job_advice = compute_job_advice(*report.run, gpus);
    if (!job_advice.has_gpu_selection_variables ||
        std::ranges::any_of(job_advice.rank_bindings,
                            [](const RankBinding& binding) { return binding.cpus.empty(); })) {
        return commands;
    }
    std::vector<std::string> rank_commands;
    for (const auto& binding : job_advice.rank_bindings) {
        commands.numactl_commands.push_back(
            wrap_shell_command(build_numactl_arguments(binding, "")));
        rank_commands.push_back(
            wrap_shell_command(build_numactl_arguments(binding, "-n 1 env "), 4));
    }
    commands.mpirun_command = "mpirun --bind-to none \\\n" + join_strings(rank_commands, " : \\\n");
    if (job_advice.has_whole_node) {
        const auto& node_gpus = report.run->machine.gpus;
        commands.srun_command = build_srun_command(
            job_advice, report.advice.gpu_advice.size() +
                            std::ranges::count(node_gpus, GpuState::ignored, &Gpu::state));
    }
    return commands;
}

}  // namespace linkmeter
