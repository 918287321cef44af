#include <fmt/core.h>

#include "analysis/compare/published_node.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "model/run_file.hpp"
#include "reports/compare/compare_report.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

/// A table with more columns is unreadable.
constexpr std::size_t max_compared_node_count = 16;

std::vector<OutputFormat<NodeComparison>> make_comparison_formats() {
    return {{"text", ".txt",
             [](const NodeComparison& comparison, bool use_color) {
                 return to_text(build_compare_report(comparison, DiagramStyle::text), use_color);
             }},
            {"json", ".json",
             [](const NodeComparison& comparison, bool) { return to_json(comparison); }},
            {"html", ".html",
             [](const NodeComparison& comparison, bool) {
                 return to_html(format_compare_title(comparison),
                                build_compare_report(comparison, DiagramStyle::svg));
             }},
            {"markdown", ".md", [](const NodeComparison& comparison, bool) {
                 return to_markdown(format_compare_title(comparison),
                                    build_compare_report(comparison, DiagramStyle::text));
             }}};
}

class CompareCommand final : public Command {
public:
    [[nodiscard]] std::string get_name() const override { return "compare"; }
    [[nodiscard]] std::string get_summary() const override {
        return "Compare runs with each other or with well-known systems";
    }

    Options get_options() override {
        return concatenate_options({output_.get_options(),
                                    {{"nodes", "RUN.json|@NAME ...",
                                      "Run files, or any of " + format_published_names() +
                                          ". Ratios are relative to the first.",
                                      &arguments_}}});
    }

    int execute_command(Platform& /*platform*/) override {
        if (arguments_.size() < 2) {
            throw InputError("compare requires two or more run files or built-in nodes: " +
                             format_published_names());
        }
        if (arguments_.size() > max_compared_node_count) {
            throw InputError(
                fmt::format("compare accepts at most {} nodes, got {}: use linkmeter fleet",
                            max_compared_node_count, arguments_.size()));
        }
        std::vector<NodeDescription> node_descriptions;
        node_descriptions.reserve(arguments_.size());
        for (const auto& argument : arguments_) {
            node_descriptions.push_back(argument.starts_with('@')
                                            ? describe_published_node(argument)
                                            : describe_node(load_run(argument), argument));
        }
        output_.prepare_destinations(node_descriptions.front().run.host_name);
        output_.write_report(compare_nodes(std::move(node_descriptions)));
        return exit_ok;
    }

private:
    Option::Values arguments_;
    FormattedOutput<NodeComparison> output_{make_comparison_formats()};
};

}  // namespace

std::unique_ptr<Command> make_compare_command() {
    return std::make_unique<CompareCommand>();
}

}  // namespace linkmeter
