#pragma once

#include "model/health.hpp"

namespace linkmeter {

/// Returns true if `trace` records an FP32 or FP64 kernel in GFLOP/s, not a transfer in GB/s.
inline bool is_arithmetic_trace(const RateTrace& trace) {
    return trace.method == Method::fp32 || trace.method == Method::fp64;
}

}  // namespace linkmeter
