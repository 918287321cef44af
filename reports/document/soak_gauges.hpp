#pragma once

#include <array>
#include <optional>

#include "model/health.hpp"

namespace linkmeter {

/// A GPU sensor that a soak test records. Each gauge has its own chart in HTML, and its own value
/// of the `metric` column in CSV.
struct SoakGauge {
    const char* title;
    const char* metric_name;
    const char* unit;
    std::optional<double> GpuSensorSample::* sample_field;
};

inline constexpr std::array soak_gauges{
    SoakGauge{"Clock", "clock", "MHz", &GpuSensorSample::clock_mhz},
    SoakGauge{"Temperature", "temperature", "°C", &GpuSensorSample::temperature_celsius},
    SoakGauge{"Power", "power", "W", &GpuSensorSample::power_watts}};

}  // namespace linkmeter
