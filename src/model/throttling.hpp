#pragma once

#include <algorithm>

#include "model/health.hpp"

namespace linkmeter {

/// Returns true if the cause is temperature, the power supply or hardware, not a configured limit.
constexpr bool is_throttle_fault(ThrottleReason throttle_reason) {
    return throttle_reason != ThrottleReason::power_cap &&
           throttle_reason != ThrottleReason::clock_setting;
}

inline bool has_throttle_fault(const GpuSensorSample& sensors) {
    return sensors.throttle_reasons &&
           std::ranges::any_of(*sensors.throttle_reasons, is_throttle_fault);
}

}  // namespace linkmeter
