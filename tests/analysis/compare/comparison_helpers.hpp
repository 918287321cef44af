#pragma once

#include <regex>
#include <string>

#include "model/run_file.hpp"
#include "reports/compare/compare_report.hpp"
#include "reports/formats/text.hpp"
#include "tests/support/sandbox.hpp"

namespace linkmeter {

inline constexpr const char* h200_fixture_path =
    LINKMETER_SOURCE_DIR "/tests/fixtures/h200-0.1.0.json";

/// Sets a fixed start time, so that results do not depend on the system clock.
inline Run simulate_run(const std::string& node_model,
                        const std::string& options = "--profile quick") {
    const Sandbox sandbox;
    sandbox.run_shell("linkmeter-sim " + node_model + " -- run -o run.json " + options);
    auto run = parse_run(sandbox.read_file("run.json"));
    run.start_time = "2020-01-02T12:00:00Z";
    return run;
}

inline NodeComparison compare_runs(const Run& first_run, const Run& second_run) {
    return compare_nodes({describe_node(first_run, "a.json"), describe_node(second_run, "b.json")});
}

inline std::string collapse_spaces(const std::string& text) {
    return std::regex_replace(text, std::regex(" +"), " ");
}

inline std::string format_comparison_text(const NodeComparison& comparison) {
    return collapse_spaces(to_text(build_compare_report(comparison, DiagramStyle::text), false));
}

}  // namespace linkmeter
