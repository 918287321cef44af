#pragma once

#include <string>
#include <vector>

#include "analysis/query/path_limits.hpp"
#include "reports/topology/diagram.hpp"

namespace linkmeter {

/// Returns the topology diagram with measured bandwidths as edge labels, and with the boxes of
/// `faulty_component_ids` marked. The diagram must not outlive `run`.
Diagram build_measured_diagram(const Run& run, const std::vector<std::string>& faulty_component_ids,
                               const PathLimits& limits);

}  // namespace linkmeter
