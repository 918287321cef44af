#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

/// The data path between two components of a machine.
struct Route {
    /// The components on the route, including both endpoints.
    std::vector<std::string> component_ids;
    /// links[i] connects component_ids[i] and component_ids[i + 1], and points into Machine::links.
    std::vector<const Link*> links;
    /// The link with the lowest known peak, or null.
    const Link* bottleneck = nullptr;
    /// The theoretical peak of `bottleneck` in GB/s per direction. It is an upper bound, because a
    /// link whose peak is unknown may be slower.
    std::optional<double> peak_bandwidth;
    /// `peak_bandwidth` was read from hardware and `is_inferred` is false, so no valid measurement
    /// can exceed `peak_bandwidth`.
    bool is_peak_confirmed = false;
    /// The route or one of its links was inferred rather than read.
    bool is_inferred = false;
};

/// Finds the best route between any two NUMA nodes, packages, GPUs, NICs or drives.
std::optional<Route> find_route(const Machine& machine, std::string_view source_id,
                                std::string_view destination_id);

/// Returns the PCIe links from a device or switch up to its package, nearest first.
std::vector<const Link*> find_pcie_links_to_host(const Machine& machine,
                                                 std::string_view component_id);

/// Returns, for example, "PCIe 5 x16" or "NVLink x18".
std::string describe_link(const Link& link);
std::string describe_link(LinkKind kind, LinkMode mode);

}  // namespace linkmeter
