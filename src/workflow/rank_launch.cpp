#include "workflow/rank_launch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/node_discovery.hpp"
#include "launch/process_binding.hpp"
#include "model/run_file.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// The inputs of a plan, other than the discovered node.
struct RankLaunchInputs {
    RankLaunchInputs(Platform& platform, const RankLaunchRequest& request)
        : saved_run(request.run_file ? std::optional(load_run(*request.run_file)) : std::nullopt) {
        // A simulated platform defines CUDA_VISIBLE_DEVICES without setting it in the process
        // environment, so the platform's value is added here.
        if (const auto visible_devices = platform.get_visible_device_list(Vendor::nvidia)) {
            environment.emplace(split_string(visible_devices->variable_assignment, "=").front(),
                                join_strings(visible_devices->entries, ","));
        }
    }

    std::optional<Run> saved_run;
    Environment environment = read_process_environment();
    bool is_dry_run = false;
    std::optional<int> rank_count;
};

Run discover_node_with_timeout(Platform& platform) {
    // The timeout is long, because a rank whose discovery times out runs unbound while the other
    // ranks are bound.
    constexpr double timeout_seconds = 10;
    return read_node_in_subprocess([&] { return discover_node(platform); }, timeout_seconds);
}

/// Returns a job that may use all allocated CPUs of `machine`. `machine` is not the local host, so
/// this process's CPU affinity does not apply.
LocalJob make_hypothetical_job(const Machine& machine, const Environment& environment) {
    const auto cpus = get_allocated_cpus(machine);
    return read_local_job(environment, cpus,
                          [&](const std::string&) { return LauncherProcess{cpus}; });
}

RankLaunchPlan plan_rank_launch(Run discovered_run, const RankLaunchRequest& request,
                                const RankLaunchInputs& inputs) {
    auto node_run = std::make_unique<Run>(std::move(discovered_run));
    LaunchTable table{.run = node_run.get()};
    bool is_local_node = !node_run->is_simulated;
    if (inputs.saved_run && !merge_saved_run(*node_run, *inputs.saved_run)) {
        table.notes.push_back(fmt::format(
            "{} describes a node with different GPUs or NUMA nodes: {}",
            request.run_file.value_or(""),
            inputs.is_dry_run ? "showing the plan for that node" : "the file is ignored"));
        if (inputs.is_dry_run) {
            *node_run = *inputs.saved_run;
            is_local_node = false;
        }
    }
    auto job = is_local_node ? read_local_job(inputs.environment, get_process_cpus(), find_launcher)
                             : make_hypothetical_job(node_run->machine, inputs.environment);
    if (inputs.rank_count) {
        if (!job.launcher_name.empty() && job.allowed_cpus_by_rank.size() > 1) {
            throw InputError("--ranks cannot be used here: " + job.launcher_name +
                             " sets the rank count");
        }
        job.allowed_cpus_by_rank.resize(*inputs.rank_count, job.job_cpus);
    }
    table.launcher_name = job.launcher_name;
    table.local_rank_count = job.allowed_cpus_by_rank.size();
    const LaunchPlan plan(*node_run, job, inputs.environment, request.options);
    for (int rank = job.local_rank; rank < inputs.rank_count.value_or(job.local_rank + 1); ++rank) {
        auto& binding = table.rank_bindings.emplace_back(plan.get_binding(rank));
        std::ranges::copy(plan.get_warnings(binding), std::back_inserter(table.notes));
        if (is_local_node && has_memory_policy()) {
            binding.memory_numa_node = nullptr;
        }
    }
    return {std::move(node_run), std::move(table)};
}

}  // namespace

RankLaunchPlan plan_rank_bindings(Platform& platform, const RankLaunchRequest& request,
                                  std::optional<int> rank_count) {
    RankLaunchInputs inputs(platform, request);
    inputs.is_dry_run = true;
    inputs.rank_count = rank_count;
    return plan_rank_launch(discover_node_with_timeout(platform), request, inputs);
}

std::vector<std::string> bind_current_rank(Platform& platform, const RankLaunchRequest& request) {
    const RankLaunchInputs inputs(platform, request);
    Run node_run;
    try {
        node_run = discover_node_with_timeout(platform);
    } catch (const std::runtime_error& error) {
        return {fmt::format("this rank is not bound: {}", error.what())};
    }
    const auto plan = plan_rank_launch(std::move(node_run), request, inputs);
    auto warnings = plan.table.notes;
    std::ranges::copy(apply_rank_binding(plan.table.rank_bindings.front()),
                      std::back_inserter(warnings));
    return warnings;
}

}  // namespace linkmeter
