#include <algorithm>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "tests/sim/sim_platform.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace {

using namespace linkmeter;

sim::NodeSpec parse_node_arguments(const std::vector<std::string>& arguments) {
    const InputError usage_error(
        "usage: linkmeter-sim NODE [--fault SPEC]... [--seed N] [--no-noise] [--no-telemetry] "
        "-- ARGS; nodes: " +
        join_strings(sim::list_node_names(), ", "));
    if (arguments.empty() || arguments.front().starts_with('-')) {
        throw InputError(usage_error);
    }
    auto node = sim::make_node(arguments.front());
    for (auto argument = arguments.begin() + 1; argument != arguments.end(); ++argument) {
        const bool has_value = argument + 1 != arguments.end();
        if (*argument == "--no-noise") {
            node.has_noise = false;
        } else if (*argument == "--no-telemetry") {
            node.has_telemetry = false;
        } else if (*argument == "--fault" && has_value) {
            sim::add_fault(node, *++argument);
        } else if (*argument == "--seed" && has_value && parse_number<std::uint64_t>(argument[1])) {
            node.seed = *parse_number<std::uint64_t>(*++argument);
        } else {
            throw InputError(usage_error);
        }
    }
    return node;
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const auto separator = std::ranges::find(arguments, "--");
    try {
        sim::SimPlatform platform(parse_node_arguments({arguments.begin(), separator}));
        return run_command_line(
            platform, {separator + (separator == arguments.end() ? 0 : 1), arguments.end()});
    } catch (const std::exception& error) {
        print_diagnostic(std::string("linkmeter-sim: ") + error.what());
        return exit_unknown;
    }
}
