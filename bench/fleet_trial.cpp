// fleet-trial NODES [SEED [OPTION]...] writes the run files of a simulated fleet with two hardware
// groups and ten injected faults, times `linkmeter fleet` on them, and removes them. It fails
// unless exactly those ten faults and one truncated file are reported. Each OPTION is passed to
// `fleet`.

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "model/run_file.hpp"
#include "tests/support/sandbox.hpp"
#include "tests/support/simulated_fleet.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace {

using namespace linkmeter;
using StringList = std::vector<std::string>;
using FaultsByHost = std::map<std::string, sim::InjectedFault>;

/// Writes `node_count` run files, of which the first 60% form the first hardware group, and one
/// truncated file. Returns the faults that were injected into randomly selected nodes.
FaultsByHost write_fleet(const Sandbox& sandbox, std::size_t node_count, std::uint64_t seed) {
    const std::array base_runs{sim::simulate_noiseless_run("dgx-h100"),
                               sim::simulate_noiseless_run("pcie-8")};
    auto remaining_faults = sim::make_injected_faults();
    std::mt19937_64 random_engine(seed);
    FaultsByHost injected_faults;
    for (std::size_t node_number = 1; node_number <= node_count; ++node_number) {
        const bool is_faulty =
            random_engine() % (node_count - node_number + 1) < remaining_faults.size();
        const auto run = sim::copy_with_noise(
            is_faulty ? remaining_faults.back().run
                      : base_runs.at(5 * node_number <= 3 * node_count ? 0 : 1),
            node_number, seed);
        sandbox.write_file("runs/" + run.host_name + ".json", to_json(run));
        if (is_faulty) {
            injected_faults.emplace(run.host_name, std::move(remaining_faults.back()));
            remaining_faults.pop_back();
        }
    }
    sandbox.write_file("runs/truncated.json", to_json(base_runs.front()).substr(0, 5000));
    return injected_faults;
}

bool check_findings(const FaultsByHost& injected_faults, const nlohmann::json& findings) {
    std::set<std::string> detected_hosts;
    int false_finding_count = 0;
    int unreadable_count = 0;
    std::map<std::string, int> info_count_by_code;
    for (const auto& finding : findings) {
        const std::string host = finding.at("host");
        const std::string message = finding.at("message");
        const StringList components = finding.at("components");
        const auto fault = injected_faults.find(host);
        if (finding.at("code") == "unreadable" && message.starts_with("runs/truncated.json")) {
            ++unreadable_count;
        } else if (finding.at("severity") == "info" && finding.at("inconclusive") == false) {
            if (fault == injected_faults.end()) {
                ++info_count_by_code[finding.at("code")];
            }
        } else if (fault != injected_faults.end() && finding.at("severity") != "info" &&
                   (components.empty()
                        ? fault->second.faulty_component_id.empty()
                        : std::ranges::count(components, fault->second.faulty_component_id) > 0)) {
            detected_hosts.insert(host);
        } else {
            ++false_finding_count;
            fmt::print("FALSE  {} {}\n", host, message);
        }
    }
    for (const auto& [host, fault] : injected_faults) {
        fmt::print("{:6} {} {}\n", detected_hosts.contains(host) ? "found" : "MISSED", host,
                   fault.description);
    }
    fmt::print("simulated: {} of {} faults found, {} false findings, {} unreadable file reported\n",
               detected_hosts.size(), injected_faults.size(), false_finding_count,
               unreadable_count);
    for (const auto& [code, count] : info_count_by_code) {
        fmt::print("{} info findings on healthy nodes: {}\n", count, code);
    }
    return detected_hosts.size() == injected_faults.size() && false_finding_count == 0 &&
           unreadable_count == 1;
}

rusage get_child_resource_usage() {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return usage;
}

double get_cpu_seconds(const rusage& usage) {
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int run_trial(const StringList& arguments) {
    const auto node_count = parse_number<std::size_t>(arguments.empty() ? "" : arguments[0]);
    const auto seed = parse_number<std::uint64_t>(arguments.size() < 2 ? "1" : arguments[1]);
    if (!node_count || *node_count < 40 || !seed) {
        throw InputError("usage: fleet-trial NODES [SEED [OPTION]...], with 40 nodes or more");
    }
    const Sandbox sandbox;
    const auto injected_faults = write_fleet(sandbox, *node_count, *seed);
    auto command = fmt::format("linkmeter fleet runs --expect 'node[00001-{:05}]'", *node_count);
    for (std::size_t i = 2; i < arguments.size(); ++i) {
        command += " '" + arguments[i] + "'";
    }
    const auto usage_before = get_child_resource_usage();
    const auto start_time = std::chrono::steady_clock::now();
    const auto exit_result = sandbox.run_shell(command + " -o page.html --format json");
    const std::chrono::duration<double> wall_time = std::chrono::steady_clock::now() - start_time;
    const auto usage_after = get_child_resource_usage();
    if (exit_result.exit_code != 2) {
        throw InputError(
            fmt::format("fleet exited {}: {}", exit_result.exit_code, exit_result.standard_error));
    }
    const bool are_findings_correct = check_findings(
        injected_faults, nlohmann::json::parse(exit_result.standard_output).at("findings"));
    fmt::print("{} nodes: {:.2f} s, {:.2f} s of CPU, {} MiB peak RSS, {} KiB HTML page\n",
               *node_count, wall_time.count(),
               get_cpu_seconds(usage_after) - get_cpu_seconds(usage_before),
               usage_after.ru_maxrss / 1024, sandbox.read_file("page.html").size() / 1024);
    return are_findings_correct ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
    try {
        return run_trial({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "fleet-trial: %s\n", error.what());
        return 3;
    }
}
