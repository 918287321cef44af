#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "os/interrupts.hpp"
#include "platform/platform.hpp"
#include "run/protocol.hpp"

namespace linkmeter {

struct Timeouts {
    double total_seconds = 60;
    /// The maximum time in which a case must complete a sample.
    double stall_seconds = 10;
    /// The timeout for driver initialization or context creation. Without persistence mode, eight
    /// GPUs need 30 s.
    double startup_seconds = 120;
};

/// Sets the stall timeout to half of `total_seconds`, within 1 to 10 s, so that a stall is detected
/// before the whole run times out.
Timeouts make_timeouts(double total_seconds);

using ProgressCallback = std::function<void(std::size_t completed_count, std::size_t total_count,
                                            const std::string& step_description)>;

/// Runs `job` in worker processes and calls no GPU driver itself. Returns the results so far within
/// the timeout, even if workers crash or hang. Throws InputError if the request is invalid for the
/// node.
Run supervise_job(Platform& platform, const Job& job, const Timeouts& timeouts,
                  const InterruptMonitor& interrupts, const ProgressCallback& report_progress = {});

}  // namespace linkmeter
