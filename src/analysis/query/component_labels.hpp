#pragma once

#include <string>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

/// Returns the PCI bus id of a GPU, NIC, drive or switch, or an empty string if none is known.
std::string find_component_bus_id(const Machine& machine, const std::string& component_id);

/// Returns `component_id` followed by its bus id if one is known, as in "gpu3 (0000:5f:00.0)".
std::string format_component_label(const Machine& machine, const std::string& component_id);

/// Joins the labels of `component_ids`. Bus ids are omitted if there are more than two components.
std::string format_component_labels(const Machine& machine,
                                    const std::vector<std::string>& component_ids,
                                    const std::string& separator);

}  // namespace linkmeter
