#include "measure/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "measure/measurement_context.hpp"

namespace linkmeter {
namespace {

constexpr double gate_timeout_seconds = 0.5;
constexpr int max_gate_attempts = 3;

}  // namespace

Gate Gate::run_gated(MeasurementContext& context, const std::vector<GpuContext*>& gpus,
                     const std::function<void(Gate&)>& enqueue_work) {
    for (int attempt = 1;; ++attempt) {
        Gate gate;
        for (auto* gpu : gpus) {
            gpu->release_events();
            auto& open_event = gpu->acquire_event();
            gpu->get_stream().enqueue_gate(gate_timeout_seconds);
            gpu->get_stream().record_event(open_event);
            gate.open_events_[gpu] = &open_event;
        }
        enqueue_work(gate);

        const double start_time = context.get_time_seconds();
        for (auto* gpu : gpus) {
            gpu->get_device().open_gate();
        }
        for (auto* gpu : gpus) {
            gpu->synchronize();
        }
        gate.host_seconds_ = context.get_time_seconds() - start_time;

        const auto timed_out_gpu = std::ranges::find_if(
            gpus, [](GpuContext* gpu) { return gpu->get_device().has_gate_timed_out(); });
        if (timed_out_gpu == gpus.end()) {
            return gate;
        }
        if (attempt == max_gate_attempts) {
            throw GpuTimingError(
                **timed_out_gpu,
                fmt::format("{}: enqueueing exceeded the gate timeout of {} s in all {} attempts",
                            (*timed_out_gpu)->get_id(), gate_timeout_seconds, max_gate_attempts));
        }
        context.send_heartbeat();
    }
}

Stream& Gate::get_gated_stream(GpuContext& gpu, std::size_t stream_index) {
    auto& stream = gpu.get_stream(stream_index);
    if (stream_index != 0) {
        stream.wait_for_event(*open_events_.at(&gpu));
    }
    return stream;
}

double Gate::get_elapsed_seconds(GpuContext& gpu, const Event& event) const {
    const double seconds = gpu.get_device().get_elapsed_seconds(*open_events_.at(&gpu), event);
    const double tolerance_seconds = 20e-6 + (0.01 * host_seconds_);
    if (!(seconds >= 0 && seconds <= host_seconds_ + tolerance_seconds)) {
        throw GpuTimingError(
            gpu,
            fmt::format(
                "{}: the GPU timer measured {:.4g} ms, expected 0 to {:.4g} ms by the host clock",
                gpu.get_id(), seconds * 1e3, host_seconds_ * 1e3));
    }
    return seconds;
}

double measure_gpu_seconds(MeasurementContext& context, GpuContext& gpu,
                           const std::function<void(Stream&)>& enqueue_warmup,
                           const std::function<void(Stream&)>& enqueue_timed_work) {
    auto& stream = gpu.get_stream();
    Event* start_event = nullptr;
    Event* end_event = nullptr;
    const auto gate = Gate::run_gated(context, {&gpu}, [&](Gate& /*closed*/) {
        start_event = &gpu.acquire_event();
        end_event = &gpu.acquire_event();
        enqueue_warmup(stream);
        stream.record_event(*start_event);
        enqueue_timed_work(stream);
        stream.record_event(*end_event);
    });
    return gate.get_elapsed_seconds(gpu, *end_event) - gate.get_elapsed_seconds(gpu, *start_event);
}

}  // namespace linkmeter
