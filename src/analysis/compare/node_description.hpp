#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "analysis/compare/node_property.hpp"
#include "analysis/compare/peer_distances.hpp"
#include "model/run.hpp"

// A node as a list of comparable properties, taken from a run or from publications.

namespace linkmeter {

enum class DataOrigin : std::uint8_t { measured, topology, simulated, imported, published };
constexpr auto get_enum_names(DataOrigin /*tag*/) {
    return std::array{"measured", "topology", "simulated", "imported", "published"};
}

struct NodeDescription {
    /// The command-line argument: a path, or a name such as "@summit".
    std::string argument;
    DataOrigin origin = DataOrigin::measured;
    std::string summary;
    /// For a published node, the run has only the components and links that the diagram needs.
    Run run;
    std::vector<NodeProperty> properties;
    /// Warnings about the reliability of `properties`.
    std::vector<std::string> caveats;
};

NodeDescription describe_node(Run run, std::string argument);

/// Returns the types and theoretical peaks of the host-to-GPU and GPU-to-GPU links.
std::vector<NodeProperty> build_link_properties(const Machine& machine,
                                                const PeerDistances& peer_distances);

}  // namespace linkmeter
