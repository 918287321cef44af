#pragma once

#include <string>

#include "model/result.hpp"

namespace linkmeter {

class MeasurementContext;

/// Measures the latency of an uncached load by a kernel on `gpu_id`. `memory_component_id` is the
/// id of a NUMA node, a peer GPU or the same GPU. Also sets `result.bytes` to the working set size.
void measure_memory_latency(MeasurementContext& context, const std::string& gpu_id,
                            const std::string& memory_component_id, Result& result);

/// Measures the latency of a load that hits the GPU's L2 cache.
void measure_l2_latency(MeasurementContext& context, const std::string& gpu_id, Result& result);

}  // namespace linkmeter
