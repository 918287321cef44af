#include "analysis/evaluation/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "util/statistics.hpp"

namespace linkmeter {
namespace {

constexpr const char* history_baseline_profile = "normal";

/// The signature is equal for machines with the same components and links.
std::string make_hardware_signature(const Machine& machine) {
    std::string signature;
    for (const auto& gpu : machine.gpus) {
        signature += gpu.bus_id + gpu.name;
        signature += describe_partition_size(gpu);
    }
    for (const auto& nic : machine.nics) {
        signature += nic.bus_id;
    }
    for (const auto& link : machine.links) {
        signature += fmt::format("{} {} {};", link.endpoint_a, link.endpoint_b,
                                 link.peak_bandwidth.value_or(0));
    }
    return signature;
}

}  // namespace

ValuesByCase index_values_by_case(const Run& run) {
    ValuesByCase values;
    for (const auto& result : run.results) {
        if (result.value > 0) {
            values.emplace(make_case_key(run.machine, result, KeyScope::same_host),
                           result.value.value_or(0));
        }
    }
    return values;
}

std::string get_baseline_rejection_reason(const Run& run, bool expect_simulated) {
    if (run.is_simulated != expect_simulated) {
        return run.is_simulated
                   ? "the run is simulated, but the evaluated node is real"
                   : "the run is from a real node, but the evaluated node is simulated";
    }
    if (run.is_shared) {
        return "the run shared its node with other jobs";
    }
    if (run.outcome != Outcome::complete) {
        return "the run was interrupted or timed out";
    }
    const bool has_failed_case = std::ranges::any_of(run.results, has_failed);
    return has_failed_case ? "the run has failed cases" : "";
}

Run mark_as_history_baseline(Run run) {
    run.profile = history_baseline_profile;
    return run;
}

bool is_history_baseline(const Run& baseline) {
    return baseline.profile == history_baseline_profile;
}

Run compute_median_run(const std::vector<Run>& runs) {
    std::map<std::string, std::vector<const Run*>> runs_by_signature;
    for (const auto& run : runs) {
        runs_by_signature[make_hardware_signature(run.machine)].push_back(&run);
    }
    const auto& same_hardware_runs =
        std::ranges::max_element(runs_by_signature, {}, [](const auto& entry) {
            const auto& machine = entry.second.front()->machine;
            return std::pair(entry.second.size(), machine.links.size());
        })->second;
    Run median_run = *same_hardware_runs.back();
    median_run.results.clear();
    std::unordered_map<CaseKey, std::vector<double>> values_by_case;
    for (const auto* run : same_hardware_runs) {
        for (const auto& result : run->results) {
            if (result.value) {
                auto& case_values =
                    values_by_case[make_case_key(run->machine, result, KeyScope::same_host)];
                if (case_values.empty()) {
                    median_run.results.push_back(result);
                }
                case_values.push_back(*result.value);
            }
        }
    }
    for (auto& result : median_run.results) {
        result.value = compute_median(
            values_by_case.at(make_case_key(median_run.machine, result, KeyScope::same_host)));
    }
    return median_run;
}

}  // namespace linkmeter
