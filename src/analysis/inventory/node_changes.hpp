#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"

namespace linkmeter {

/// Returns true if both runs have a valid start time and `to` started before `from`.
bool is_reverse_chronological(const Run& from, const Run& to);

/// Describes the changes in drivers, firmware, GPUs and their links that could explain a change in
/// bandwidth.
std::vector<std::string> list_configuration_changes(const Run& earlier, const Run& later);

/// Describes all changes in a node's components, links, versions and error counters. Components
/// are matched by PCI bus id.
std::vector<std::string> list_node_changes(const Run& earlier, const Run& later);

}  // namespace linkmeter
