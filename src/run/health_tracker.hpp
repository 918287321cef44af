#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"
#include "platform/platform.hpp"

namespace linkmeter {

/// Tracks component health in the supervisor. The supervisor reads the AER counters and the kernel
/// log itself, because both need no GPU driver and matter most after a worker has crashed.
class HealthTracker {
public:
    explicit HealthTracker(Platform& platform) : platform_(&platform) {}

    /// Must be called before the first measurement.
    void read_initial_state(const Machine& machine);
    /// Adds a worker's telemetry sample of a GPU. If `soak_elapsed_seconds` is set, also appends a
    /// point to the GPU's soak test trace.
    void add_sample(const Machine& machine, ComponentHealth health,
                    std::optional<double> soak_elapsed_seconds);
    /// Sets the run's health records, its link modes under load and the GPU traces of its soak
    /// test.
    void write_to_run(Run& run);

private:
    struct ComponentHistory {
        ErrorCounts initial_counts;
        ComponentHealth latest_health;
        std::vector<GpuTracePoint> soak_points;
    };

    [[nodiscard]] ErrorCounts read_aer_counts(const Machine& machine,
                                              const std::string& component_id) const;

    Platform* platform_;
    std::map<std::string, ComponentHistory> history_by_component_id_;
    std::optional<XidLog> initial_xids_;
};

}  // namespace linkmeter
