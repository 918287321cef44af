#pragma once

#include "analysis/query/job_nics.hpp"

namespace linkmeter {

/// Returns the NICs from select_job_nics that are nearest to `gpu`. If several GPUs have the same
/// nearest NICs, each GPU gets its own slice of those NICs.
Nics assign_nics_to_gpu(const Machine& machine, const Gpu& gpu);
Nics find_nics_near_numa_node(const Machine& machine, const NumaNode& numa_node);

}  // namespace linkmeter
