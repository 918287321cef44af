#include "cli/measurement_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "probes/registry.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {

Option make_gpu_option(Option::Values& gpu_selectors) {
    return {"--gpu", "ID,...", "Use only these GPUs, by id (gpu3), PCI bus id or UUID",
            &gpu_selectors};
}

Option make_timeout_option(Option::Value& timeout, const std::string& default_value) {
    return {"-t,--timeout", "TIME",
            fmt::format("Timeout for the whole command (default: {})", default_value), &timeout};
}

Options MeasurementOptions::get_options(const std::vector<std::string>& extra_probes) {
    auto probe_names = list_probe_names();
    probe_names.insert(probe_names.end(), extra_probes.begin(), extra_probes.end());
    return {
        {"--profile", "NAME",
         fmt::format("quick, standard or full (default: {})", get_name(default_profile_)),
         &profile_, list_enum_names<Profile>()},
        {"--probe", "NAME,...", "Run only these probes: " + join_strings(probe_names, ", "),
         &probes_, probe_names},
        make_gpu_option(gpu_selectors_),
        {"--size", "SIZES", "Transfer sizes, such as 64MiB,256MiB or 4KiB..1GiB", &sizes_},
        {"--transfer", "SET",
         "Concurrent transfers, such as 'numa0 to gpu0, gpu1 to gpu2 kernel pull 256MiB'; may "
         "repeat",
         &transfers_},
        {"--reuse", "N,...",
         "Number of times that a kernel reads the data in the end-to-end cases (default: 1,4,16)",
         &reuse_counts_},
        make_timeout_option(timeout_, "3m, 15m or 2h, by profile")};
}

Profile MeasurementOptions::get_profile() const {
    if (!profile_) {
        return default_profile_;
    }
    if (const auto profile = parse_enum<Profile>(to_lower_case(trim_whitespace(*profile_)))) {
        return *profile;
    }
    throw InputError(fmt::format("unknown profile '{}': choose from {}", *profile_,
                                 join_strings(list_enum_names<Profile>(), ", ")));
}

Job MeasurementOptions::make_job() const {
    Request request{.profile = get_profile(),
                    .probe_names = split_option_values(probes_, "--probe"),
                    .transfer_arguments = transfers_,
                    .reuse_counts = parse_reuse_counts(reuse_counts_)};
    if (!sizes_.empty()) {
        request.sizes = parse_sizes(join_strings(sizes_, ","));
    }
    validate_request(request);
    return {.request = request, .gpu_selectors = split_option_values(gpu_selectors_, "--gpu")};
}

Timeouts MeasurementOptions::get_timeouts() const {
    constexpr std::array default_timeouts{"3m", "15m", "2h"};
    return make_timeouts(parse_seconds(
        timeout_.value_or(default_timeouts.at(static_cast<std::size_t>(get_profile())))));
}

void MeasurementOptions::reject_measurement_options() const {
    // --timeout is accepted but unused; this call only validates its value.
    static_cast<void>(get_timeouts());
    if (profile_ || !probes_.empty() || !gpu_selectors_.empty() || !sizes_.empty() ||
        !transfers_.empty() || !reuse_counts_.empty()) {
        throw InputError(
            "--profile, --probe, --gpu, --size, --transfer and --reuse cannot be used with a saved "
            "run");
    }
}

std::vector<int> parse_reuse_counts(const Option::Values& values) {
    constexpr int max_reuse_count = 10'000;
    std::set<int> counts;
    for (const auto& item : split_option_values(values, "--reuse")) {
        counts.insert(parse_count(item, "--reuse", max_reuse_count));
    }
    return {counts.begin(), counts.end()};
}

int get_measurement_exit_code(const Run& run) {
    const bool has_failed_result = std::ranges::any_of(run.results, has_failed);
    if (has_failed_result || run.outcome == Outcome::out_of_time) {
        return exit_failed;
    }
    return run.outcome == Outcome::interrupted ? exit_unknown : exit_ok;
}

}  // namespace linkmeter
