#pragma once

#include <gmock/gmock.h>

#include <numeric>

#include "analysis/query/selection.hpp"
#include "run/supervisor.hpp"
#include "tests/sim/sim_platform.hpp"

namespace linkmeter {

inline sim::NodeSpec make_noiseless_node(const std::string& node_model,
                                         const std::vector<std::string>& faults = {}) {
    auto node = sim::make_node(node_model, faults);
    node.has_noise = false;
    return node;
}

/// Runs `request` through the real supervisor and forked workers.
inline Run run_simulated_node(sim::NodeSpec node, const Request& request,
                              const std::vector<std::string>& gpu_selectors = {},
                              const Timeouts& timeouts = {.total_seconds = 900,
                                                          .stall_seconds = 300}) {
    sim::SimPlatform platform(std::move(node));
    const InterruptMonitor interrupts;
    return supervise_job(platform, {.request = request, .gpu_selectors = gpu_selectors}, timeouts,
                         interrupts);
}

/// The results whose description contains all `phrases`.
inline ResultSelection select_matching_results(const Run& run,
                                               const std::vector<std::string>& phrases) {
    ResultSelection matches;
    for (const auto& result : run.results) {
        const auto description = " " + describe_case(result) + " ";
        if (std::ranges::all_of(phrases, [&](const auto& phrase) {
                return description.find(" " + phrase + " ") != std::string::npos;
            })) {
            matches.push_back(&result);
        }
    }
    return matches;
}

inline double sum_values(const ResultSelection& results) {
    const auto values = get_values(results);
    return std::reduce(values.begin(), values.end());
}

/// Matches a selection with at least one value and all values within 2% of `expected`.
inline auto has_values_near(double expected) {
    return testing::ResultOf(
        get_values, testing::AllOf(testing::Not(testing::IsEmpty()),
                                   testing::Each(testing::DoubleNear(expected, 0.02 * expected))));
}

}  // namespace linkmeter
