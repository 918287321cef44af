#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "analysis/query/selection.hpp"
#include "topology/routes.hpp"

namespace linkmeter {

/// The upper bound that the hardware sets for a result.
struct PathLimit {
    /// The theoretical peak in the unit of the result, or std::nullopt if it is unknown.
    std::optional<double> theoretical_peak;
    /// Describes the slowest link on the route, as in "PCIe 5 x16".
    std::string bottleneck_description;
    /// True if no valid result can exceed `theoretical_peak`.
    bool is_confirmed = false;
};

/// Computes theoretical peaks. Routes are cached, because a run queries each route many times.
class PathLimits {
public:
    explicit PathLimits(const Machine& machine) : machine_(&machine) {}

    [[nodiscard]] PathLimit get_limit(const Result& result) const;
    /// Returns the theoretical peak for the sum of the concurrent transfers in `results`. A link
    /// that several transfers share is counted once.
    [[nodiscard]] PathLimit get_aggregate_limit(const ResultSelection& results) const;
    /// Returns the route of the data of `result`. An unknown route has no links.
    [[nodiscard]] Route get_route(const Result& result) const;

private:
    [[nodiscard]] const Route& get_cached_route(const std::string& from_id,
                                                const std::string& to_id) const;
    [[nodiscard]] PathLimit get_device_limit(const Result& result) const;

    const Machine* machine_;
    mutable std::map<std::pair<std::string, std::string>, Route> routes_;
};

}  // namespace linkmeter
