#pragma once

#include <hwloc.h>

#include <memory>

namespace linkmeter {

using HwlocTopologyPtr = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using HwlocBitmapPtr = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

/// Creates an unloaded topology that includes resources outside the job's allocation, initializes
/// no GPU driver and ignores hwloc's environment variables. It modifies those variables, so no
/// other thread may be running.
HwlocTopologyPtr create_hwloc_topology();

}  // namespace linkmeter
