#pragma once

#include <map>
#include <memory>
#include <vector>

#include "measure/measurement_context.hpp"
#include "platform/platform.hpp"
#include "run/gpu_states.hpp"
#include "run/isolated_gpu_pass.hpp"
#include "run/protocol.hpp"

namespace linkmeter {

/// Loads the vendor runtimes and telemetry libraries in a worker. Each step is announced to the
/// supervisor before the step starts, so that the supervisor can attribute a hang to the step.
///
/// The "first worker" plans the cases. A "later worker" resumes that plan after a worker failure or
/// in another XNACK mode, and has `WorkerConfig::planned_machine` set.
class DriverManager {
public:
    DriverManager(Platform& platform, const WorkerConfig& config, const MessageSink& send_message)
        : platform_(&platform), config_(&config), send_message_(&send_message) {}

    /// Adds the management libraries' GPU descriptions to `run` without starting a runtime.
    void collect_telemetry(Run& run);
    /// Must be called before any thread starts. The first worker sees all of the job's GPUs. A
    /// later worker sees only `gpu_ids`.
    void configure_runtimes(const Machine& machine, const std::vector<std::string>& gpu_ids,
                            const BackendOptions& requested_options);
    /// Starts the runtimes while collecting telemetry concurrently, then assigns each GPU's state.
    void start_runtimes(Run& run);
    /// Plans passes for the GPUs that this worker cannot see. Call after `start_runtimes`.
    [[nodiscard]] std::vector<IsolatedGpuPass> list_isolated_passes(const Machine& machine) const;
    /// Opens telemetry in a later worker without `read_gpu_descriptions`, which would query every
    /// GPU.
    void resume_telemetry();
    /// Creates the contexts concurrently. Returns the reason for each GPU that failed.
    std::map<std::string, Reason> open_gpus(MeasurementContext& context,
                                            const std::vector<std::string>& gpu_ids);
    /// A later worker accesses only the GPUs of its own cases, because another GPU may have hung.
    [[nodiscard]] bool can_access_gpu(const Gpu& gpu) const;
    /// Returns null if telemetry is unavailable. Thread-safe.
    [[nodiscard]] std::unique_ptr<GpuSensors> open_sensors(const Gpu& gpu) const;

private:
    struct TelemetrySnapshot {
        std::string driver_version;
        std::vector<GpuDescription> gpu_descriptions;
        std::string error;
        std::shared_ptr<Telemetry> telemetry;
    };
    struct LoadedRuntime {
        RuntimeStatus status;
        std::unique_ptr<Backend> backend;
    };

    [[nodiscard]] std::vector<Vendor> list_vendors(const Machine& machine) const;
    [[nodiscard]] const GpuDescription* find_gpu_description(const Gpu& gpu) const;
    TelemetrySnapshot query_telemetry(Vendor vendor);
    void add_snapshot(Run& run, Vendor vendor, const TelemetrySnapshot& snapshot);
    LoadedRuntime& start_runtime(Vendor vendor);

    Platform* platform_;
    const WorkerConfig* config_;
    const MessageSink* send_message_;
    std::map<Vendor, LoadedRuntime> runtimes_;
    std::map<Vendor, TelemetrySnapshot> snapshots_;
    std::vector<std::string> accessible_gpu_ids_;
};

}  // namespace linkmeter
