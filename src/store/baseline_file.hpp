#pragma once

#include <filesystem>
#include <functional>

#include "analysis/fleet/fleet.hpp"
#include "model/run.hpp"

namespace linkmeter {

/// Loads a run file, or the median of a directory of run files. The `notes` of the returned run
/// list the skipped files. A baseline run must be simulated exactly if `is_evaluated_run_simulated`
/// is true. Throws InputError if no run is usable as a baseline.
Run load_baseline(const std::filesystem::path& path, bool is_evaluated_run_simulated);

/// Saves the baseline of the first hardware group as `path`, and the baseline of each other
/// hardware group as STEM-GROUP.EXTENSION. Calls `on_baseline_saved` after each file. Throws
/// InputError if a file cannot be written or, after saving the other baselines, if a hardware group
/// has no healthy node.
void save_fleet_baselines(
    const Fleet& fleet, const FleetRunSource& fleet_source, const std::filesystem::path& path,
    const std::function<void(const HardwareGroup&, const std::filesystem::path&)>&
        on_baseline_saved);

}  // namespace linkmeter
