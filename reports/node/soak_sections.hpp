#pragma once

#include <vector>

#include "model/run.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

/// Summarizes the range of each soak test trace. Returns no sections if `run` is not a soak test.
Document build_soak_sections(const Run& run);

/// Returns one chart per workload type, such as H2D or FP32 compute.
std::vector<Figure> build_soak_rate_charts(const SoakTraces& soak);
/// Returns one chart for each of `soak_gauges` that has data.
std::vector<Figure> build_soak_gauge_charts(const SoakTraces& soak);

}  // namespace linkmeter
