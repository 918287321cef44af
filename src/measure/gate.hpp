#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "measure/gpu_context.hpp"

namespace linkmeter {

class MeasurementContext;

/// A GPU's gate timed out or its event timer returned an implausible value.
struct GpuTimingError : std::runtime_error {
    GpuTimingError(const GpuContext& faulty_gpu, const std::string& message)
        : std::runtime_error(message), gpu(&faulty_gpu) {}

    const GpuContext* gpu;
};

/// Blocks GPU streams until all work is enqueued. This excludes launch overhead from the timing and
/// makes concurrent transfers start together.
class Gate {
public:
    /// Closes a gate on stream 0 of each GPU, calls `enqueue_work`, opens the gates and
    /// synchronizes. Retries if a gate times out before it is opened, because the timing is then
    /// invalid.
    static Gate run_gated(MeasurementContext& context, const std::vector<GpuContext*>& gpus,
                          const std::function<void(Gate&)>& enqueue_work);

    /// Returns the GPU's stream `stream_index` after making it wait for the gate.
    Stream& get_gated_stream(GpuContext& gpu, std::size_t stream_index);
    /// The time from the opening of `gpu`'s gate to `event`. GPUs share no clock, but their gates
    /// open together, so the times of different GPUs are comparable. Throws GpuTimingError if the
    /// time is negative, or exceeds the host's measurement by more than 1% plus 20 µs.
    [[nodiscard]] double get_elapsed_seconds(GpuContext& gpu, const Event& event) const;

private:
    std::map<GpuContext*, const Event*> open_events_;
    double host_seconds_ = 0;
};

/// The GPU time of the work that `enqueue_timed_work` enqueues. That work runs immediately after
/// the untimed work that `enqueue_warmup` enqueues.
double measure_gpu_seconds(MeasurementContext& context, GpuContext& gpu,
                           const std::function<void(Stream&)>& enqueue_warmup,
                           const std::function<void(Stream&)>& enqueue_timed_work);

}  // namespace linkmeter
