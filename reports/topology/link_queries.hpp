#pragma once

#include <string>
#include <vector>

#include "model/machine.hpp"

// Link queries shared by the component tree and the diagrams.

namespace linkmeter {

/// Returns the non-PCIe link that carries the GPU's H2D and D2H traffic, or null.
const Link* find_host_link(const Machine& machine, const std::string& gpu_id);
/// Returns true for NVLink, NVLink-C2C and xGMI links.
bool is_gpu_link(const Link& link);
/// Returns the links to the direct children of `parent_id` in the PCIe tree. A host bridge that
/// several packages share is not a child of any package.
std::vector<const Link*> get_pcie_children(const Machine& machine, const std::string& parent_id);

}  // namespace linkmeter
