#include "model/run_file.hpp"
#include "analysis/rules/evaluate_run.hpp"
#include "reports/compare/compare_report.hpp"
#include "reports/fleet/fleet_report.hpp"
#include "reports/formats/html.hpp"
#include "reports/formats/monitoring.hpp"
#include "reports/formats/results_csv.hpp"
#include "reports/formats/text.hpp"
#include "reports/node/node_page.hpp"
#include "reports/node/run_report.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/two_socket_run.hpp"

namespace linkmeter {

/// The length of `input` selects the operation on the parsed run.
void fuzz_input(std::string_view input) {
    const auto run = parse_run(input);
    std::string output;
    switch (input.size() % 7) {
        case 0:
            check_invariant(try_call([&] { return parse_run(to_json(run)); }).has_value(),
                            "the serialized run cannot be parsed");
            break;
        case 1:
            output = to_text(build_run_report(run, evaluate_run(run)), false);
            break;
        case 2:
            output = to_html("node", build_node_page(run, evaluate_run(run)));
            break;
        case 3: {
            const auto evaluation = evaluate_run(run);
            output = render_nagios(run, evaluation) + render_prometheus(run, evaluation) +
                     render_junit(run, evaluation) + render_results_csv(run, evaluation);
            break;
        }
        case 4: {
            auto slower_run = run;
            for (auto& result : slower_run.results) {
                result.value = result.value ? std::optional(*result.value / 2) : std::nullopt;
            }
            const auto comparison =
                compare_nodes({describe_node(run, "a"), describe_node(slower_run, "b")});
            output = to_html("nodes", build_compare_report(comparison, DiagramStyle::svg)) +
                     to_json(comparison);
            break;
        }
        case 5: {
            const auto load_node_run = [&](std::size_t index) {
                auto node_run = index < 3 ? run : make_two_socket_run();
                node_run.host_name += std::to_string(index);
                return node_run;
            };
            const auto fleet =
                evaluate_fleet({.file_names = {"a", "b", "c", "d"}, .load_run = load_node_run}, {});
            output = to_html("fleet", build_fleet_page(fleet)) + format_fleet_json(fleet) +
                     format_fleet_csv(fleet);
            break;
        }
        default:
            evaluate_run(run, {.baseline = run,
                               .clause_texts = {"h2d >= 50", "peer >= 1", "gpu.links = 18",
                                                "memory > 1 GiB"}});
    }
    check_invariant(output.find('\x1B') == std::string::npos,
                    "the output contains an ESC character");
}

}  // namespace linkmeter
