#pragma once

#include <functional>
#include <vector>

#include "probes/case.hpp"

namespace linkmeter {

/// One type of work, such as FMA kernels or P2P copies, that runs concurrently on all GPUs. A burst
/// is one uninterrupted run of a load.
struct SoakLoad {
    /// The load's planned results, GPUs and queue count.
    Case planned_case;
    /// Runs the load for about `seconds` and returns a value or a failure reason for each result.
    std::function<std::vector<Result>(MeasurementContext&, double seconds)> run_burst;
};

/// The loads for GPU memory, FMA, P2P links, host links, and host links from a remote socket.
std::vector<SoakLoad> plan_soak_loads(const Machine& machine);

}  // namespace linkmeter
