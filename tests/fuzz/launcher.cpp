#include "cluster/launcher.hpp"
#include <algorithm>
#include "launch/launch_plan.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/two_socket_run.hpp"
#include "util/text.hpp"

namespace linkmeter {

/// `input` has one environment variable per line.
void fuzz_input(std::string_view input) {
    Environment environment;
    for (const auto& line : split_string(input, "\n")) {
        const auto separator_index = line.find('=');
        environment[line.substr(0, separator_index)] = line.substr(separator_index + 1);
    }
    get_mpi_library_name(std::string(input));
    read_launch_info(environment);
    const auto all_cpus = parse_cpu_set("0-7");
    const auto job =
        read_local_job(environment, input.size() % 2 == 0 ? all_cpus : all_cpus.take_first(3),
                       [&](const std::string&) { return LauncherProcess{.cpus = all_cpus}; });
    const auto run = make_two_socket_run();
    const LaunchPlan plan(run, job, environment, {});
    const auto binding = plan.get_binding(job.local_rank);
    check_invariant(!binding.cpus.empty(), "the rank has no CPU");
    static_cast<void>(plan.get_warnings(binding));
}

}  // namespace linkmeter
