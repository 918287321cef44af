#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/measurement_options.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "model/run_file.hpp"
#include "reports/formats/text.hpp"
#include "reports/topology/diagram.hpp"
#include "reports/topology/topology_report.hpp"
#include "topology/topology_file.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

class TopoCommand final : public Command {
public:
    [[nodiscard]] std::string get_name() const override { return "topo"; }
    [[nodiscard]] std::string get_summary() const override {
        return "Show the topology of this node or of an hwloc XML file, with each route's "
               "theoretical peak";
    }

    Options get_options() override {
        return concatenate_options(
            {output_.get_options(),
             {{"-i,--input", "NODE.xml",
               "Read the topology from this file, written by 'lstopo --whole-io NODE.xml'",
               &topology_file_},
              {"--route", "FROM,TO",
               "Show only this route, such as numa0,gpu3 (text format only); may repeat", &routes_},
              make_timeout_option(timeout_, default_timeout)}});
    }

    int execute_command(Platform& platform) override {
        const auto timeouts = make_timeouts(parse_seconds(timeout_.value_or(default_timeout)));
        if (!routes_.empty() && output_.get_stdout_format().name != "text") {
            throw InputError("--route requires --format text");
        }
        auto run = topology_file_ ? load_topology_file(*topology_file_)
                                  : Run{.host_name = platform.get_host_name()};
        output_.prepare_destinations(run.host_name);
        if (!topology_file_) {
            run = supervise_job(platform, {}, timeouts, InterruptMonitor(), make_progress_bar());
        }
        output_.write_report(run);
        if (run.outcome == Outcome::interrupted) {
            return exit_unknown;
        }
        return run.outcome == Outcome::complete && !run.machine.packages.empty() ? exit_ok
                                                                                 : exit_failed;
    }

private:
    [[nodiscard]] Document build_document(const Run& run) const {
        Document route_sections;
        for (const auto& route : routes_) {
            const auto endpoints = split_string(to_lower_case(route), ",");
            if (endpoints.size() != 2) {
                throw InputError(fmt::format(
                    "--route requires two components, such as numa0,gpu3, but got '{}'", route));
            }
            route_sections.push_back(build_route_section(run.machine, endpoints[0], endpoints[1]));
        }
        return route_sections.empty() ? build_topology_document(run) : route_sections;
    }

    static constexpr const char* default_timeout = "2m";

    Option::Value topology_file_;
    Option::Values routes_;
    Option::Value timeout_;
    FormattedOutput<Run> output_{
        {{"text", ".txt",
          [this](const Run& run, bool use_color) {
              return to_text(build_document(run), use_color);
          }},
         {"json", ".json", [](const Run& run, bool /*use_color*/) { return to_json(run); }},
         {"dot", ".dot", [](const Run& run, bool /*use_color*/) { return to_dot(run); }},
         {"svg", ".svg",
          [](const Run& run, bool /*use_color*/) { return to_svg(build_diagram(run)); }}}};
};

}  // namespace

std::unique_ptr<Command> make_topo_command() {
    return std::make_unique<TopoCommand>();
}

}  // namespace linkmeter
