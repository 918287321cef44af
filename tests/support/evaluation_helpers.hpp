#pragma once

#include <string>
#include <vector>

#include "analysis/rules/evaluate_run.hpp"
#include "tests/sim/sim_platform.hpp"
#include "util/text.hpp"
#include "workflow/remeasurement.hpp"

namespace linkmeter {

/// Measures `node` as `linkmeter check` does, including remeasurement.
inline Run measure_simulated_node(const sim::NodeSpec& node, Profile profile = Profile::quick) {
    sim::SimPlatform platform(node);
    return measure_for_verdict(platform, {.request = Request{.profile = profile}}, {},
                               InterruptMonitor(), {});
}

inline Run measure_simulated_node(const std::string& node_model,
                                  const std::vector<std::string>& faults = {}) {
    return measure_simulated_node(sim::make_node(node_model, faults));
}

/// Returns the verdict and the findings that affect it, such as "critical: pcie-degraded gpu3".
inline std::string summarize_verdict(const Run& run, const Criteria& criteria = {}) {
    const auto finding_set = evaluate_run(run, criteria).finding_set;
    std::vector<std::string> findings;
    for (const auto& finding : finding_set.findings) {
        if (finding.severity != Severity::info || finding.is_inconclusive) {
            findings.push_back(trim_whitespace(get_name(finding.code) + " " +
                                               join_strings(finding.component_ids, " ")));
        }
    }
    return get_name(finding_set.get_verdict()) + (findings.empty() ? "" : ": ") +
           join_strings(findings, ", ");
}

/// Returns the results that `linkmeter check` would remeasure.
inline std::vector<Result> find_failing_results(const Run& run) {
    return copy_failing_results(run, evaluate_run(run));
}

/// Multiplies by `factor` the bandwidth of each result for which `is_selected` is true.
void scale_bandwidth(Run& run, double factor, const auto& is_selected) {
    for (auto& result : run.results) {
        if (result.value && result.unit == Unit::gigabytes_per_second && is_selected(result)) {
            *result.value *= factor;
        }
    }
}

inline auto make_host_link_filter(const std::string& gpu_id) {
    return [gpu_id](const Result& result) {
        return result.probe == ProbeId::host_device &&
               (result.source == gpu_id || result.destination == gpu_id);
    };
}

}  // namespace linkmeter
