#include "model/json_writer.hpp"
#include "reports/advice/advice_report.hpp"
#include "reports/formats/json_text.hpp"

namespace linkmeter {
namespace {

using json::Value;
using json::write_value;

Value make_id_json(const auto* component) {
    return component != nullptr ? Value(component->id) : Value();
}

Value add_binding_fields(Value object, const RankBinding& binding) {
    object["cpus"] = to_string(binding.cpus);
    object["numa"] = make_id_json(binding.memory_numa_node);
    object["nics"] = collect_ids(binding.nics);
    object["environment"] = Value::object();
    for (const auto& [name, value] : binding.variables) {
        object["environment"][name] = value;
    }
    return object;
}

Value make_numa_penalty_json(const GpuAdvice& gpu_advice) {
    if (const auto& penalty = gpu_advice.measured_penalty) {
        return {{"basis", "measured"},
                {"numa", penalty->slowest_numa_node_id},
                {"ratio", penalty->bandwidth_ratio}};
    }
    if (const auto& remote_numa_node = gpu_advice.farthest_numa_node) {
        return {{"basis", "limits"},
                {"numa", remote_numa_node->numa_node_id},
                {"ratio", write_value(remote_numa_node->peak_ratio)},
                {"crosses_sockets", remote_numa_node->crosses_sockets}};
    }
    return {};
}

Value make_launch_commands_json(const LaunchCommands& commands) {
    const auto make_nullable_json = [](const std::string& command) {
        return command.empty() ? Value() : Value(command);
    };
    return {{"exec", commands.exec_commands},
            {"srun", make_nullable_json(commands.srun_command)},
            {"mpirun", make_nullable_json(commands.mpirun_command)},
            {"numactl", commands.numactl_commands}};
}

Value make_gpu_selection_json(const AdviceReport& report,
                              const std::optional<GpuSelection>& selection) {
    if (!selection) {
        return {};
    }
    return {{"gpus", collect_ids(selection->gpus)},
            {"basis", selection->is_measured ? "measured" : "limits"},
            {"rate", write_value(selection->rate)},
            {"worst_rate", write_value(selection->worst_selection_rate)},
            {"exhaustive", selection->is_exhaustive},
            {"lines", make_launch_commands_json(build_launch_commands(report, selection->gpus))}};
}

Value make_advice_header_json(const Run& run) {
    return {{"schema", 1}, {"host", run.host_name}, {"simulated", run.is_simulated}};
}

}  // namespace

std::string format_advice_json(const AdviceReport& report) {
    auto document = make_advice_header_json(*report.run);
    document["source"] = get_name(report.data_source);
    document["gpus"] = Value::array();
    for (const auto& advice : report.advice.gpu_advice) {
        const auto& gpu = *advice.binding.gpu;
        auto entry = add_binding_fields(
            {{"id", gpu.id}, {"pci", gpu.bus_id}, {"ordinal", write_value(gpu.ordinal)}},
            advice.binding);
        entry["wrong_memory"] = make_numa_penalty_json(advice);
        document["gpus"].push_back(entry);
    }
    document["lines"] =
        make_launch_commands_json(build_launch_commands(report, get_advised_gpus(report.advice)));
    document["best"] = {{"peer", make_gpu_selection_json(report, report.advice.p2p_selection)},
                        {"host", make_gpu_selection_json(report, report.advice.h2d_selection)}};
    document["strategies"] = Value::array();
    for (const auto& advice : report.strategy_advice) {
        for (const auto& [from_bytes, strategy, runtime_setting] : advice.size_ranges) {
            document["strategies"].push_back(
                {{"gpu", advice.gpu_id},
                 {"buffers", advice.uses_new_buffers ? "new" : "kept"},
                 {"reuse", advice.reuse_count},
                 {"from_bytes", from_bytes},
                 {"strategy", strategy},
                 {"setting", runtime_setting.empty() ? Value() : Value(runtime_setting)}});
        }
    }
    return to_json_text(document);
}

std::string format_launch_json(const LaunchTable& table) {
    auto document = make_advice_header_json(*table.run);
    document["launcher"] = table.launcher_name.empty() ? Value() : Value(table.launcher_name);
    document["local_ranks"] = table.local_rank_count;
    document["ranks"] = Value::array();
    for (const auto& binding : table.rank_bindings) {
        document["ranks"].push_back(add_binding_fields(
            {{"rank", binding.rank}, {"gpu", make_id_json(binding.gpu)}}, binding));
    }
    document["notes"] = table.notes;
    return to_json_text(document);
}

}  // namespace linkmeter
