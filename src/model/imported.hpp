#pragma once

#include <string_view>

#include "model/run.hpp"

namespace linkmeter {

/// The value of Run::profile for a run that was measured by another tool. Unless a topology was
/// supplied with the import, Run::machine has only the components that the tool used.
inline constexpr std::string_view imported_profile = "imported";

/// The endpoint id of host memory in an imported result whose NUMA node is not known.
inline constexpr const char* unknown_host_memory_id = "host";
/// The endpoint id of a result that is summed over all peers of a GPU.
inline constexpr const char* all_peers_id = "peers";

inline bool is_imported(const Run& run) {
    return run.profile == imported_profile;
}

}  // namespace linkmeter
