#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "model/run.hpp"
#include "topology/routes.hpp"

namespace linkmeter {

/// The distance between the endpoints of a transfer, with a label that is valid on any node.
struct DistanceClass {
    int sort_key = 0;  ///< increases with the distance; zero for the nearest endpoints
    std::string label;

    [[nodiscard]] bool is_nearest() const { return sort_key == 0; }
    auto operator<=>(const DistanceClass&) const = default;
};

/// Classifies the GPU pairs of a node. The nearest pairs are those with the fastest route of any
/// link type, so that NVLink on one node is compared with a PCIe switch on another.
class PeerDistances {
public:
    explicit PeerDistances(const Run& run);

    [[nodiscard]] DistanceClass get_distance(const std::string& first_gpu_id,
                                             const std::string& second_gpu_id) const;
    /// Returns the routes whose theoretical peak is meaningful. These routes cross no third GPU,
    /// and cross a CPU only if their GPU pair is among the nearest.
    [[nodiscard]] const std::map<DistanceClass, std::vector<Route>>& get_direct_routes() const {
        return direct_routes_;
    }

private:
    std::map<std::pair<std::string, std::string>, DistanceClass> distance_by_pair_;
    std::map<DistanceClass, std::vector<Route>> direct_routes_;
    DistanceClass fallback_distance_;
};

}  // namespace linkmeter
