#pragma once

#include <string>
#include <vector>

#include "analysis/fleet/fleet.hpp"

namespace linkmeter {

/// Lists the run files that `paths` name, directly or as directories, in sorted order. The files
/// are loaded on demand. An empty or unreadable directory is listed as a file that fails to load.
/// Throws InputError if there are more than `max_host_count` files.
FleetRunSource list_fleet_run_files(const std::vector<std::string>& paths);

}  // namespace linkmeter
