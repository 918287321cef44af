#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "model/machine.hpp"

// Both functions modify hwloc's environment variables: call them before starting other threads.

namespace linkmeter {

/// Discovers the local host through hwloc and sysfs. Loads no GPU driver or library.
Machine discover_live_machine();

struct ExportedTopology {
    std::string host_name;
    Machine machine;
    /// The CUDA device ordinals at the time of export. Empty if hwloc did not record them.
    std::map<std::string, int> cuda_ordinals_by_bus_id;
    bool has_pci_devices = false;
};

/// Parses an hwloc XML document; throws InputError if it is invalid. hwloc crashes on some
/// documents, so parse user-supplied files only in a subprocess. If `sysfs_root` is not empty, the
/// document is treated as the live system and link details are read from that directory.
ExportedTopology parse_hwloc_xml(std::string_view xml,
                                 const std::filesystem::path& sysfs_root = {});

}  // namespace linkmeter
