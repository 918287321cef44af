#include "store/baseline_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/evaluation/baseline.hpp"
#include "model/run_file.hpp"
#include "os/file_output.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

namespace fs = std::filesystem;

Run load_baseline_file(const fs::path& path, bool is_evaluated_run_simulated) {
    auto run = load_run(path);
    if (const auto reason = get_baseline_rejection_reason(run, is_evaluated_run_simulated);
        !reason.empty()) {
        throw InputError(fmt::format("{} cannot be used as a baseline: {}", path.string(), reason));
    }
    run.notes.clear();
    return run;
}

}  // namespace

Run load_baseline(const fs::path& path, bool is_evaluated_run_simulated) {
    std::error_code directory_error;
    if (!fs::is_directory(path, directory_error)) {
        return load_baseline_file(path, is_evaluated_run_simulated);
    }
    std::vector<fs::path> files(fs::directory_iterator(path, directory_error), {});
    std::erase_if(files, [](const auto& file) { return file.extension() != ".json"; });
    std::ranges::sort(files);
    std::vector<Run> runs;
    std::vector<std::string> load_errors;
    for (const auto& file : files) {
        try {
            runs.push_back(load_baseline_file(file, is_evaluated_run_simulated));
        } catch (const InputError& error) {
            load_errors.emplace_back(error.what());
        }
    }
    if (runs.empty()) {
        throw InputError(fmt::format("{} contains no usable baseline run: {}", path.string(),
                                     directory_error       ? directory_error.message()
                                     : load_errors.empty() ? "no .json file found"
                                                           : load_errors.front()));
    }
    auto baseline = compute_median_run(runs);
    baseline.notes = std::move(load_errors);
    return baseline;
}

void save_fleet_baselines(
    const Fleet& fleet, const FleetRunSource& fleet_source, const fs::path& path,
    const std::function<void(const HardwareGroup&, const fs::path&)>& on_baseline_saved) {
    std::vector<std::string> groups_without_baseline;
    for (const auto& hardware_group : fleet.hardware_groups) {
        // A simulated baseline cannot be used for real nodes.
        if (hardware_group.is_simulated && !fleet.fleet_findings.is_simulated) {
            continue;
        }
        const auto baseline = build_fleet_baseline(fleet, hardware_group, fleet_source);
        if (!baseline) {
            groups_without_baseline.push_back(hardware_group.name);
            continue;
        }
        auto group_path = path;
        if (&hardware_group != &fleet.hardware_groups.front()) {
            group_path.replace_filename(fmt::format(
                "{}-{}{}", path.stem().string(), hardware_group.name, path.extension().string()));
        }
        write_atomically(group_path, to_json(*baseline));
        on_baseline_saved(hardware_group, group_path);
    }
    if (!groups_without_baseline.empty()) {
        throw InputError(
            fmt::format("no baseline was saved for hardware group {}: it has no measured node with "
                        "the verdict ok",
                        join_strings(groups_without_baseline, ", ")));
    }
}

}  // namespace linkmeter
