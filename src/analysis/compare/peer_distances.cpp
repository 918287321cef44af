#include "analysis/compare/peer_distances.hpp"

#include <algorithm>
#include <set>

#include "analysis/evaluation/observation.hpp"
#include "util/statistics.hpp"

namespace linkmeter {
namespace {

using GpuIdPair = std::pair<std::string, std::string>;

constexpr const char* nearest_gpus_label = "nearest GPUs";

GpuIdPair make_gpu_id_pair(const std::string& first_gpu_id, const std::string& second_gpu_id) {
    return std::minmax(first_gpu_id, second_gpu_id);
}

bool has_intermediate_hop(const Route& route, const auto& predicate) {
    return std::any_of(route.component_ids.begin() + 1, route.component_ids.end() - 1, predicate);
}

bool crosses_cpu(const Machine& machine, const Route& route) {
    return has_intermediate_hop(route, [&](const auto& component_id) {
        return machine.find_package(component_id) != nullptr;
    });
}

std::optional<DistanceClass> classify_indirect_route(const Machine& machine, const Route& route) {
    if (std::ranges::count(route.links, LinkKind::socket, &Link::kind) > 0) {
        return DistanceClass{4, "GPUs across sockets"};
    }
    if (has_intermediate_hop(route, [&](const auto& component_id) {
            return machine.find_gpu(component_id) != nullptr;
        })) {
        return DistanceClass{2, "GPUs through a third GPU"};
    }
    return std::nullopt;
}

/// Omits pairs whose topology is unknown, or whose rate implies a link that the topology lacks.
std::map<GpuIdPair, Route> find_known_routes(const Run& run,
                                             const std::vector<Observation>& observations) {
    std::set<GpuIdPair> unlisted_pairs;
    for (const auto& observation : observations) {
        if (observation.uses_unlisted_link) {
            const auto& result = run.results.at(observation.result_index);
            unlisted_pairs.insert(make_gpu_id_pair(result.source, result.destination));
        }
    }
    const auto& machine = run.machine;
    const auto is_unknown_fabric = [&](const std::string& component_id) {
        const auto* switch_device = machine.find_switch(component_id);
        return switch_device != nullptr && switch_device->kind == SwitchKind::fabric;
    };
    std::map<GpuIdPair, Route> routes;
    for (const auto& first_gpu : machine.gpus) {
        for (const auto& second_gpu : machine.gpus) {
            if (first_gpu.id >= second_gpu.id || first_gpu.state == GpuState::display ||
                second_gpu.state == GpuState::display ||
                unlisted_pairs.contains({first_gpu.id, second_gpu.id})) {
                continue;
            }
            if (auto route = find_route(machine, first_gpu.id, second_gpu.id);
                route && !has_intermediate_hop(*route, is_unknown_fabric)) {
                routes[{first_gpu.id, second_gpu.id}] = std::move(*route);
            }
        }
    }
    return routes;
}

/// True if the GPU pairs without a known route have nearly the same bandwidth, as behind one
/// switch: for each copy method, the 30th percentile is at least 85% of the 95th percentile.
bool has_uniform_peer_rates(const Run& run, const std::vector<Observation>& observations,
                            const std::map<GpuIdPair, Route>& known_routes) {
    std::map<std::pair<OpenEnum<Method>, std::string>, std::vector<double>> speeds_by_method;
    for (const auto& observation : observations) {
        const auto& result = run.results.at(observation.result_index);
        if (result.probe == ProbeId::peer && observation.is_unidirectional_rate &&
            !known_routes.contains(make_gpu_id_pair(result.source, result.destination))) {
            speeds_by_method[{result.method, result.variant}].push_back(observation.get_speed());
        }
    }
    return !speeds_by_method.empty() &&
           std::ranges::all_of(speeds_by_method, [](const auto& entry) {
               const auto& speeds = entry.second;
               return compute_quantile(speeds, 0.3) >= 0.85 * compute_quantile(speeds, 0.95);
           });
}

}  // namespace

PeerDistances::PeerDistances(const Run& run) : fallback_distance_{5, "GPUs, route unknown"} {
    const auto& machine = run.machine;
    const auto observations = build_observations(run);
    const auto routes = find_known_routes(run, observations);
    const auto get_route_score = [&](const Route& route) {
        return std::pair(route.peak_bandwidth.value_or(0), !crosses_cpu(machine, route));
    };
    std::optional<std::pair<double, bool>> best_score;
    for (const auto& [gpu_id_pair, route] : routes) {
        if (!classify_indirect_route(machine, route)) {
            best_score = std::max(best_score, std::optional(get_route_score(route)));
        }
    }
    for (const auto& [gpu_id_pair, route] : routes) {
        auto& distance = distance_by_pair_[gpu_id_pair];
        if (const auto indirect_distance = classify_indirect_route(machine, route)) {
            distance = *indirect_distance;
        } else if (get_route_score(route) == best_score) {
            distance = {0, nearest_gpus_label};
        } else if (crosses_cpu(machine, route) || !route.peak_bandwidth) {
            distance = crosses_cpu(machine, route) ? DistanceClass{3, "GPUs through the CPU"}
                                                   : fallback_distance_;
        } else {
            distance = {1, "GPUs over " + describe_link(*route.bottleneck)};
        }
        if (distance.sort_key <= 1 && route.peak_bandwidth) {
            direct_routes_[distance].push_back(route);
        }
    }
    if (!best_score && has_uniform_peer_rates(run, observations, routes)) {
        fallback_distance_ = {0, nearest_gpus_label};
    }
}

DistanceClass PeerDistances::get_distance(const std::string& first_gpu_id,
                                          const std::string& second_gpu_id) const {
    const auto found = distance_by_pair_.find(make_gpu_id_pair(first_gpu_id, second_gpu_id));
    return found == distance_by_pair_.end() ? fallback_distance_ : found->second;
}

}  // namespace linkmeter
