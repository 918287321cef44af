#pragma once

#include <functional>
#include <string>

#include "measure/measurement_context.hpp"
#include "probes/case.hpp"

namespace linkmeter {

using GpuMeasurement = std::function<void(MeasurementContext&, GpuContext&, Result&)>;

/// A case with one result, for a kernel that runs on `gpu_id` and uses only that GPU's memory.
/// `result` must have its metric and unit set. `measure_result` is called on a core near the GPU.
Case make_gpu_case(const std::string& gpu_id, Result result, const GpuMeasurement& measure_result);

}  // namespace linkmeter
