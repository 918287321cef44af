#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "analysis/fleet/fleet.hpp"
#include "tests/support/simulated_fleet.hpp"

namespace linkmeter {

using Runs = std::vector<Run>;
using StringList = std::vector<std::string>;

inline constexpr const char* default_start_time = "2020-01-02T12:00:00Z";

/// Appends `node_count` copies of `base_run` with added noise. The run at index i gets host "n<i>".
inline void add_nodes(Runs& runs, const Run& base_run, std::size_t node_count) {
    for (; node_count > 0; --node_count) {
        auto& run = runs.emplace_back(sim::copy_with_noise(base_run, runs.size()));
        run.host_name = fmt::format("n{}", runs.size() - 1);
        run.start_time = default_start_time;
    }
}

inline Runs make_fleet_runs(const std::string& node_model, std::size_t node_count) {
    Runs runs;
    add_nodes(runs, sim::simulate_noiseless_run(node_model), node_count);
    return runs;
}

/// `runs` must outlive the returned source.
inline FleetRunSource make_fleet_run_source(const Runs& runs) {
    FleetRunSource run_source{
        .load_run = [&runs](std::size_t run_index) { return runs.at(run_index); }};
    for (const auto& run : runs) {
        run_source.file_names.push_back("the run of " + run.host_name);
    }
    return run_source;
}

inline Fleet evaluate_fleet_runs(const Runs& runs, const FleetCriteria& criteria = {}) {
    return evaluate_fleet(make_fleet_run_source(runs), criteria);
}

/// Returns the next step of each finding of `fleet` that has finding code `code`.
inline StringList list_next_steps(const Fleet& fleet, FindingCode code) {
    StringList next_steps;
    for (const auto& finding : fleet.merge_findings().findings) {
        if (finding.code == code) {
            next_steps.push_back(finding.next_step);
        }
    }
    return next_steps;
}

}  // namespace linkmeter
