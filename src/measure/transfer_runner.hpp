#pragma once

#include <string>
#include <vector>

#include "measure/sampling.hpp"
#include "measure/transfer.hpp"
#include "model/result.hpp"

namespace linkmeter {

struct TransferOptions {
    SamplingRule sampling;
    /// The NUMA node whose cores enqueue and synchronize each copy; the time then includes host
    /// overhead. If empty, the cores nearest to the first transfer's executor enqueue the copies,
    /// and the time of gated copies excludes host overhead.
    std::string submitting_numa_node_id;
};

/// Runs `transfers` concurrently and records each rate in the element of `results` with the same
/// index. If a transfer is unsupported or has a data or timing error, its result records the reason
/// and the other transfers run without it.
void run_transfers(MeasurementContext& context, const std::vector<Transfer>& transfers,
                   std::vector<Result>& results, const TransferOptions& options = {});

}  // namespace linkmeter
