#pragma once

#include "analysis/rules/evaluate_run.hpp"
#include "tests/support/simulator_command_test.hpp"
#include "util/text.hpp"

namespace linkmeter {

/// The code and components of each warning and critical finding, such as "pcie-degraded gpu3".
inline std::vector<std::string> list_fault_summaries(const Run& run) {
    std::vector<std::string> summaries;
    const auto evaluation = evaluate_run(run);
    for (const auto& finding : evaluation.finding_set.findings) {
        if (finding.severity != Severity::info) {
            summaries.push_back(get_name(finding.code) + " " +
                                join_strings(finding.component_ids, ","));
        }
    }
    return summaries;
}

}  // namespace linkmeter
