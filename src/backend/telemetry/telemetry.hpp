#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/gpu_description.hpp"
#include "model/health.hpp"

namespace linkmeter {

/// The sensors and error counters of one GPU. A call throws only if the GPU is lost.
class GpuSensors {
public:
    virtual ~GpuSensors() = default;

    virtual ErrorCounts read_error_counts() = 0;
    virtual GpuDriverStatus read_driver_status() = 0;
    virtual GpuSensorSample read_sample() = 0;
    /// Counts the visible compute processes on the GPU, including this process.
    virtual std::size_t count_compute_processes() = 0;
};

/// A vendor's management library. Its queries change no GPU state and create no GPU context.
class Telemetry {
public:
    virtual ~Telemetry() = default;

    virtual std::string get_driver_version() = 0;
    /// Describes the GPUs that this process may access. A GPU whose query fails is included, with
    /// its `error_message` set.
    virtual std::vector<GpuDescription> read_gpu_descriptions() = 0;
    /// Returns null for an unknown GPU. Sensors of different GPUs may be read concurrently.
    virtual std::unique_ptr<GpuSensors> open_sensors(const std::string& bus_id,
                                                     int nvlink_port_count) = 0;
};

}  // namespace linkmeter
