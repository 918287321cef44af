#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "reports/advice/advice_report.hpp"
#include "reports/advice/strategy_sections.hpp"
#include "reports/document/labels.hpp"
#include "reports/formats/text.hpp"
#include "reports/topology/topology_labels.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

std::string replace_empty_with_dash(const std::string& text) {
    return text.empty() ? "-" : text;
}

/// Formats the component ids of `nics`. For a single NIC, appends its port or interface name, as
/// used in variables such as UCX_NET_DEVICES.
std::string format_binding_nics(const Nics& nics) {
    if (nics.size() != 1 || nics.front()->os_names.empty()) {
        return replace_empty_with_dash(format_id_range(collect_ids(nics)));
    }
    const auto ports = list_active_rdma_ports(nics);
    return nics.front()->id + " " + (ports.empty() ? nics.front()->os_names.back() : ports.front());
}

/// Formats `cpus`, and omits the middle of a list of more than four ranges. The list is very long
/// if CPU numbers alternate between sockets.
std::string abbreviate_cpu_list(const CpuSet& cpus) {
    const auto ranges = split_string(to_string(cpus), ",");
    return ranges.size() <= 4 ? replace_empty_with_dash(join_strings(ranges, ","))
                              : fmt::format("{},{},...,{}", ranges[0], ranges[1], ranges.back());
}

Section build_advice_heading(const AdviceReport& report) {
    const auto& run = *report.run;
    const bool has_measurements =
        std::ranges::count(run.results, Status::measured, &Result::status) > 0;
    std::string data_source_text = "a short measurement of this node";
    if (report.data_source == AdviceSource::topology_file) {
        data_source_text =
            fmt::format("the theoretical peaks in {} (nothing was measured)", report.input_file);
    } else if (report.data_source == AdviceSource::run_file) {
        const auto date = run.start_time.empty() ? "" : " of " + run.start_time;
        data_source_text =
            has_measurements
                ? fmt::format("the run{} in {}", date, report.input_file)
                : fmt::format("the theoretical peaks in {} (the file has no measurements)",
                              report.input_file);
    } else if (!has_measurements) {
        data_source_text = "this node's theoretical peaks (nothing could be measured)";
    }
    Section section{"Advice for " + format_node_title(run), describe_inventory(run.machine)};
    section.notes.emplace_back("Based on " + data_source_text + ".");
    const auto failure_count = std::ranges::count_if(run.results, has_failed);
    if (failure_count > 0) {
        section.notes.emplace_back(
            format_count(failure_count, "measurement") +
                " failed or timed out. Run `linkmeter check` before using this node.",
            TextStyle::warning);
    }
    if (report.advice.gpu_advice.empty()) {
        section.notes.emplace_back(
            "No usable GPU was found. `linkmeter exec` still binds each rank to its own cores and "
            "their local memory.");
        for (const auto& note : run.notes) {
            section.notes.emplace_back(note, TextStyle::warning);
        }
    }
    for (const auto& gpu : run.machine.gpus) {
        if (!gpu.reason.message.empty() && gpu.state != GpuState::ignored) {
            section.notes.emplace_back(
                fmt::format("{} is {}: {}.", gpu.id,
                            gpu.state == GpuState::busy ? "selected last" : "excluded",
                            gpu.reason.message),
                gpu.state == GpuState::broken ? TextStyle::warning : TextStyle::plain);
        }
    }
    return section;
}

std::string format_numa_penalty(const GpuAdvice& gpu_advice) {
    if (const auto& penalty = gpu_advice.measured_penalty) {
        return penalty->is_significant
                   ? fmt::format("{:.2f} x slower from {}", penalty->bandwidth_ratio,
                                 penalty->slowest_numa_node_id)
                   : "within 3% from any NUMA node";
    }
    if (!gpu_advice.farthest_numa_node) {
        return "no remote NUMA node";
    }
    const auto& remote_numa_node = *gpu_advice.farthest_numa_node;
    if (remote_numa_node.peak_ratio) {
        return fmt::format("peak {:.2f} x lower from {}", *remote_numa_node.peak_ratio,
                           remote_numa_node.numa_node_id);
    }
    return remote_numa_node.crosses_sockets
               ? remote_numa_node.numa_node_id + " is on another socket"
               : "same peak from " + remote_numa_node.numa_node_id;
}

Section build_gpu_affinity_section(const AdviceReport& report) {
    Section section{"GPU affinity"};
    section.table.columns = {{"", Align::left},
                             {"bus id", Align::left},
                             {"device"},
                             {"CPUs", Align::left},
                             {"memory", Align::left},
                             {"NIC", Align::left},
                             {"remote NUMA penalty", Align::left}};
    bool has_ordinals = false;
    bool has_unmeasured_penalty = false;
    for (const auto& advice : report.advice.gpu_advice) {
        const auto& gpu = *advice.binding.gpu;
        const auto* memory_numa_node = advice.binding.memory_numa_node;
        has_ordinals |= gpu.ordinal.has_value();
        has_unmeasured_penalty |= !advice.measured_penalty && advice.farthest_numa_node;
        section.table.rows.push_back(
            {gpu.id, gpu.bus_id, gpu.ordinal ? std::to_string(*gpu.ordinal) : "-",
             abbreviate_cpu_list(advice.binding.cpus),
             memory_numa_node != nullptr
                 ? memory_numa_node->id
                 : replace_empty_with_dash(format_id_range(advice.preferred_numa_nodes)),
             format_binding_nics(advice.binding.nics), format_numa_penalty(advice)});
        if (advice.preferred_numa_nodes != gpu.numa_node_ids) {
            section.notes.emplace_back(
                fmt::format("{} measured fastest from {}, but the firmware reports {}. To use the "
                            "measured affinity, pass a run file to `linkmeter exec --run`.",
                            gpu.id, format_id_range(advice.preferred_numa_nodes),
                            format_id_range(gpu.numa_node_ids)),
                TextStyle::warning);
        } else if (memory_numa_node != nullptr &&
                   std::ranges::count(advice.preferred_numa_nodes, memory_numa_node->id) == 0) {
            section.notes.emplace_back(fmt::format(
                "{} is nearest to {}, whose cores or memory are not allocated to the job.", gpu.id,
                format_id_range(advice.preferred_numa_nodes)));
        }
    }
    if (has_ordinals) {
        section.subtitle = "device is the GPU's ordinal in the job that measured it";
    } else {
        section.table.columns.erase(section.table.columns.begin() + 2);
        std::ranges::for_each(section.table.rows, [](Row& row) { row.erase(row.begin() + 2); });
    }
    if (has_unmeasured_penalty) {
        section.notes.emplace_back(
            "Theoretical peaks do not show the actual remote NUMA penalty. Run `linkmeter advise` "
            "on the node to measure it.");
    }
    return section;
}

Row build_gpu_selection_row(const std::string& workload, const std::string& rate_label,
                            const char* measured_label, const GpuSelection& selection,
                            std::size_t candidate_count) {
    std::string explanation = "bandwidth unknown; selected by topology";
    if (std::ranges::count(selection.gpus, GpuState::busy, &Gpu::state) > 0) {
        explanation = "too few GPUs are idle, and busy GPUs are not measured";
    } else if (selection.is_measured) {
        explanation = "every selection includes a failed path";
    }
    if (selection.rate) {
        explanation = fmt::format("{} {} GB/s {}", rate_label, format_value(*selection.rate),
                                  selection.is_measured ? measured_label : "(theoretical peak)");
    }
    if (selection.rate && selection.worst_selection_rate &&
        *selection.worst_selection_rate < 0.95 * *selection.rate) {
        explanation +=
            fmt::format("; worst selection {} GB/s", format_value(*selection.worst_selection_rate));
    } else if (selection.rate && selection.worst_selection_rate &&
               selection.gpus.size() < candidate_count) {
        explanation += "; tie broken by topology";
    }
    return {workload, Cell(format_id_range(collect_ids(selection.gpus)), TextStyle::strong),
            explanation};
}

Section build_gpu_selection_section(const Advice& advice) {
    const auto& h2d_selection = *advice.h2d_selection;
    Section section{"Best " + format_count(h2d_selection.gpus.size(), "GPU"), "by workload"};
    section.table = make_key_value_table(3);
    if (advice.p2p_selection) {
        section.table.rows.push_back(build_gpu_selection_row("P2P traffic", "slowest pair",
                                                             "(measured)", *advice.p2p_selection,
                                                             advice.gpu_advice.size()));
    }
    section.table.rows.push_back(build_gpu_selection_row("H2D traffic", "total", "(estimated)",
                                                         h2d_selection, advice.gpu_advice.size()));
    if (!h2d_selection.is_exhaustive) {
        section.notes.emplace_back(
            "There are too many combinations for an exhaustive search, so a better selection may "
            "exist.");
    }
    return section;
}

Section build_launch_section(const AdviceReport& report, const GpuList& gpus,
                             const LaunchCommands& launch_commands) {
    Section section{"Launch commands for " + format_id_range(collect_ids(gpus)),
                    "one rank per GPU"};
    const auto add_commands = [&](const std::string& comment, const std::string& commands) {
        if (!commands.empty()) {
            std::istringstream text("# " + comment + "\n" + commands);
            for (std::string line; std::getline(text, line);) {
                section.commands.push_back(line);
            }
        }
    };
    add_commands(needs_gpu_option(report, gpus) ? "In a job that is allocated these GPUs"
                                                : "With any allocation",
                 join_strings(launch_commands.exec_commands, "\n"));
    add_commands("Without linkmeter: Slurm, on whole nodes", launch_commands.srun_command);
    add_commands("Open MPI or MPICH, on this node; overrides the job's visible GPUs",
                 launch_commands.mpirun_command);
    add_commands("A single process, on this node; overrides the job's visible GPUs",
                 join_strings(launch_commands.numactl_commands, "\n"));
    return section;
}

Document build_advice_sections(const AdviceReport& report) {
    Document document{build_advice_heading(report)};
    if (!report.advice.gpu_advice.empty()) {
        document.push_back(build_gpu_affinity_section(report));
    }
    if (report.advice.h2d_selection) {
        document.push_back(build_gpu_selection_section(report.advice));
    }
    add_strategy_sections(document, report.strategy_advice);
    if (report.strategy_advice.empty() && !report.advice.gpu_advice.empty()) {
        document.push_back(
            {.title = "Data transfer strategy",
             .notes = {"Not available: this needs measurements of the unified_memory probe."}});
    }
    return document;
}

}  // namespace

Document build_placement_sections(const Run& run) {
    if (run.machine.gpus.size() > max_candidate_gpu_count || run.machine.packages.empty()) {
        return {};
    }
    const AdviceReport report{&run, compute_advice(run, {}), AdviceSource::run_file, "RUN.json"};
    const auto gpus = get_advised_gpus(report.advice);
    if (gpus.empty()) {
        return {};
    }
    auto launch_section = build_launch_section(
        report, gpus, {.exec_commands = build_launch_commands(report, gpus).exec_commands});
    launch_section.notes.emplace_back(
        "`linkmeter advise` also prints launch commands that do not need linkmeter.",
        TextStyle::faint);
    return {build_gpu_affinity_section(report), launch_section};
}

std::string format_advice_text(const AdviceReport& report, bool use_color) {
    const auto& [gpu_advice, p2p_selection, h2d_selection] = report.advice;
    auto document = build_advice_sections(report);
    const auto add_launch_section = [&](const GpuList& gpus) {
        document.push_back(build_launch_section(report, gpus, build_launch_commands(report, gpus)));
    };
    if (p2p_selection && p2p_selection->gpus != h2d_selection->gpus) {
        add_launch_section(p2p_selection->gpus);
    }
    if (!gpu_advice.empty()) {
        add_launch_section(h2d_selection ? h2d_selection->gpus : get_advised_gpus(report.advice));
    }
    return to_text(document, use_color);
}

std::string format_launch_text(const LaunchTable& table, bool use_color) {
    Section section{
        "Rank bindings on " + format_node_title(*table.run),
        format_count(table.local_rank_count, "local rank") + ", " +
            (table.launcher_name.empty() ? "no launcher" : "under " + table.launcher_name)};
    section.table.columns = {{"rank"},
                             {"GPU", Align::left},
                             {"CPUs", Align::left},
                             {"memory", Align::left},
                             {"NIC", Align::left},
                             {"environment", Align::left}};
    for (const auto& binding : table.rank_bindings) {
        section.table.rows.push_back(
            {std::to_string(binding.rank), binding.gpu != nullptr ? binding.gpu->id : "-",
             abbreviate_cpu_list(binding.cpus),
             binding.memory_numa_node != nullptr ? binding.memory_numa_node->id : "-",
             format_binding_nics(binding.nics),
             replace_empty_with_dash(format_shell_assignments(binding.variables))});
    }
    section.notes.assign(table.notes.begin(), table.notes.end());
    return to_text({section}, use_color);
}

}  // namespace linkmeter
