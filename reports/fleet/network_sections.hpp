#pragma once

#include <vector>

#include "analysis/fleet/network_record.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

/// Returns the statistics of each series and the bandwidth matrix, or no section if nothing was
/// measured. The matrix has at most 64 rows, regardless of the node count.
Document build_network_sections(const std::vector<NetworkRecord>& records);

/// Returns the network measurements of one node, for its own report.
Document build_node_network_sections(const Run& run);

}  // namespace linkmeter
