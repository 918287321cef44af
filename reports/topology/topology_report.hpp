#pragma once

#include <string>

#include "model/run.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

/// Builds the component tree, the GPU link list and the route matrix.
Document build_topology_document(const Run& run);

/// Lists the NVLink, NVLink-C2C and xGMI links. Returns no sections if there are no such links.
Document build_gpu_link_list(const Machine& machine);
/// Tabulates the route type and theoretical peak to each GPU from each GPU, NUMA node and NIC, with
/// a legend.
Document build_route_matrix(const Machine& machine);
/// Lists the links of one route. Throws InputError if `source_id` or `destination_id` is not a
/// connected component of `machine`.
Section build_route_section(const Machine& machine, const std::string& source_id,
                            const std::string& destination_id);

/// Renders the complete topology graph in Graphviz DOT format.
std::string to_dot(const Run& run);

}  // namespace linkmeter
