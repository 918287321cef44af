#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"

namespace linkmeter {

/// The effect of host memory placement on one GPU's H2D and D2H bandwidth combined.
struct PlacementEffect {
    std::string gpu_id;
    std::string fastest_numa_node_id;
    std::string slowest_numa_node_id;
    /// The bandwidth with the fastest NUMA node divided by the bandwidth with the slowest NUMA
    /// node.
    double bandwidth_ratio = 1;
    /// True if `bandwidth_ratio` exceeds 1.03, the normal variation of healthy links.
    bool is_significant = false;
    /// True if the fastest NUMA node is over 3% faster than every NUMA node that the firmware
    /// reports as local to the GPU.
    bool contradicts_firmware = false;
};

/// Returns an entry for each GPU measured from at least two NUMA nodes with confirmed placement.
std::vector<PlacementEffect> compute_placement_effects(const Run& run);

}  // namespace linkmeter
