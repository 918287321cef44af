#pragma once

#include <algorithm>
#include <chrono>

namespace linkmeter {

using Deadline = std::chrono::steady_clock::time_point;

/// Returns the time point `seconds` from now.
inline Deadline make_deadline(double seconds) {
    return Deadline::clock::now() +
           std::chrono::duration_cast<Deadline::duration>(std::chrono::duration<double>(seconds));
}

/// Returns zero if `deadline` has passed.
inline double get_seconds_until(Deadline deadline) {
    return std::max(0.0, std::chrono::duration<double>(deadline - Deadline::clock::now()).count());
}

}  // namespace linkmeter
