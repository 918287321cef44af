#include <map>

#include "analysis/rules/evaluate_run.hpp"
#include "model/run_file.hpp"
#include "reports/advice/advice_report.hpp"
#include "reports/document/labels.hpp"
#include "reports/formats/findings_report.hpp"
#include "reports/formats/html.hpp"
#include "reports/formats/markdown.hpp"
#include "reports/formats/monitoring.hpp"
#include "reports/formats/results_csv.hpp"
#include "reports/formats/text.hpp"
#include "reports/node/node_page.hpp"
#include "reports/node/run_report.hpp"
#include "reports/topology/diagram.hpp"
#include "reports/topology/topology_report.hpp"
#include "tests/support/simulated_run.hpp"
#include "util/text.hpp"

// Names with special characters must yield the same output structure as alphanumeric names.

namespace linkmeter {
namespace {

using namespace testing;

constexpr const char* unsafe_name =
    "=MARK()<script>\"'&lt;]]>-->,;|`*[a](b)$\\\"\\\r\n#\t\033["
    "2J\xC2\x9B\xE2\x80\xA8\xEF\xBF\xBF\\";

linkmeter::Run replace_all_names(linkmeter::Run run, const std::string& name) {
    run.host_name = name;
    run.notes = {name};
    run.versions[name] = name;
    for (auto& package : run.machine.packages) {
        package.model = name;
    }
    for (auto& gpu : run.machine.gpus) {
        gpu.name = gpu.serial = gpu.uuid = gpu.firmware_version = gpu.spec->architecture = name;
    }
    for (auto& nic : run.machine.nics) {
        nic.name = name;
        nic.os_names = {name};
    }
    for (auto& link : run.machine.links) {
        link.slot_name = link.port_bus_id = name;
    }
    for (auto& health : run.health) {
        health.error_counts[name] = 1;
    }
    for (auto& result : run.results) {
        result.variant = result.variant == variants::pull ? name : result.variant;
        result.runtime_setting = result.probe == ProbeId::unified_memory ? name : "";
    }
    // An unknown probe, for the generic table.
    run.results.push_back({.probe = OpenEnum<ProbeId>::parse_name(name),
                           .source = "gpu0",
                           .destination = "gpu0",
                           .metric = OpenEnum<Metric>::parse_name(name),
                           .status = Status::measured,
                           .value = 1,
                           .unit = OpenEnum<Unit>::parse_name(name)});
    mark_unmeasured(run.results.front(), Status::failed, {ReasonCode::other, name});
    return run;
}

std::map<std::string, std::string> render_all_formats(const linkmeter::Run& run) {
    const auto evaluation = evaluate_run(run);
    const auto& finding_set = evaluation.finding_set;
    const auto page = build_node_page(run, evaluation);
    const AdviceReport advice{&run, compute_advice(run, 2), AdviceSource::run_file, run.host_name};
    return {
        {"text", to_text(build_run_report(run, evaluation), false) +
                     to_text(build_topology_document(run), false) +
                     render_findings_text(finding_set, false) + format_advice_text(advice, false)},
        {"json", to_json(run) + render_findings_json(finding_set)},
        {"html", to_html(format_node_title(run), page)},
        {"svg", to_svg(build_diagram(run))},
        {"dot", to_dot(run)},
        {"markdown", to_markdown(format_node_title(run), page)},
        {"csv", render_results_csv(run, evaluation)},
        {"junit", render_junit(run, evaluation)},
        {"prometheus", render_prometheus(run, evaluation)},
        {"nagios", render_nagios(run, evaluation) + render_status_line(finding_set, 80)}};
}

/// The characters that a parser of the format treats as structure.
struct FormatSyntax {
    std::string delimiters;
    bool has_backslash_escapes = false;
    bool has_quoted_strings = false;
};

std::string extract_structure(const std::string& text, const FormatSyntax& syntax) {
    std::string structure;
    bool is_in_quotes = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (syntax.has_backslash_escapes && text[i] == '\\') {
            ++i;
        } else if (syntax.has_quoted_strings && text[i] == '"') {
            is_in_quotes = !is_in_quotes;
        } else if (text[i] == '\n' ||
                   (!is_in_quotes && syntax.delimiters.find(text[i]) != std::string::npos)) {
            structure += text[i];
        }
    }
    return structure;
}

TEST(NameEscaping, SpecialCharactersDoNotChangeStructureInAnyFormat) {
    const std::map<std::string, FormatSyntax> syntaxes{{"json", {"{}[],:", true, true}},
                                                       {"html", {"<>\"'"}},
                                                       {"svg", {"<>\"'"}},
                                                       {"junit", {"<>\"'"}},
                                                       {"dot", {"[];,<>", true, true}},
                                                       {"markdown", {"<>|`*[]#&$", true}},
                                                       {"csv", {",;", false, true}},
                                                       {"prometheus", {"{},=#", true, true}},
                                                       {"nagios", {"|"}}};
    const auto run =
        run_simulated_node(make_noiseless_node("summit"), {.profile = Profile::standard});
    const auto plain_outputs = render_all_formats(
        replace_all_names(run, std::string(sanitize_text(unsafe_name).size(), 'x')));
    const auto unsafe_outputs = render_all_formats(replace_all_names(run, unsafe_name));
    for (const auto& [format, text] : unsafe_outputs) {
        SCOPED_TRACE(format);
        EXPECT_NE(text.find("=MARK()"), std::string::npos) << "the output must contain the name";
        EXPECT_EQ(text.find_first_of("\033\r\t"), std::string::npos);
        if (format != "json") {
            EXPECT_THAT(
                split_string(text, "\n"),
                Each(Truly([](const std::string& line) { return line == sanitize_text(line); })));
        }
        if (syntaxes.contains(format)) {
            EXPECT_TRUE(extract_structure(text, syntaxes.at(format)) ==
                        extract_structure(plain_outputs.at(format), syntaxes.at(format)));
        }
    }
    EXPECT_EQ(unsafe_outputs.at("text").find("\n#"), std::string::npos);
    EXPECT_EQ(unsafe_outputs.at("html").find("&lt;"), std::string::npos);
    for (const auto* formula : {"\n=", ",=", "\n\"=", ",\"="}) {
        EXPECT_EQ(unsafe_outputs.at("csv").find(formula), std::string::npos) << formula;
    }
    EXPECT_EQ(parse_run(to_json(replace_all_names(run, unsafe_name))).host_name, unsafe_name);
}

}  // namespace
}  // namespace linkmeter
