#include "analysis/query/path_limits.hpp"

#include <algorithm>
#include <set>

namespace linkmeter {
namespace {

Route concatenate_routes(Route first, const Route& second) {
    if (first.links.empty() || second.links.empty()) {
        return {};
    }
    first.component_ids.insert(first.component_ids.end(), second.component_ids.begin() + 1,
                               second.component_ids.end());
    first.links.insert(first.links.end(), second.links.begin(), second.links.end());
    first.is_peak_confirmed &= second.is_peak_confirmed;
    if (second.peak_bandwidth &&
        (!first.peak_bandwidth || *second.peak_bandwidth < *first.peak_bandwidth)) {
        first.peak_bandwidth = second.peak_bandwidth;
        first.bottleneck = second.bottleneck;
    }
    return first;
}

/// Selects one link from each of `routes` and returns the sum of their theoretical peaks, counting
/// each direction of a shared link once. The sum is an upper bound for the routes' total bandwidth.
/// `hop_index` selects among a route's links with a known peak: 0 is the link nearest to the
/// source, and -1 is the link nearest to the destination.
std::optional<double> compute_cut_capacity(const std::vector<Route>& routes, int hop_index) {
    std::set<std::pair<const Link*, std::string>> cut_links;
    for (const auto& route : routes) {
        std::vector<std::pair<const Link*, std::string>> links_with_peak;
        for (std::size_t i = 0; i < route.links.size(); ++i) {
            if (route.links[i]->peak_bandwidth) {
                links_with_peak.emplace_back(route.links[i], route.component_ids[i]);
            }
        }
        const int link_count = static_cast<int>(links_with_peak.size());
        if (link_count == 0) {
            return std::nullopt;
        }
        cut_links.insert(links_with_peak[std::clamp(
            hop_index < 0 ? link_count + hop_index : hop_index, 0, link_count - 1)]);
    }
    double capacity_gbps = 0;
    for (const auto& [link, from_id] : cut_links) {
        capacity_gbps += *link->peak_bandwidth;
    }
    return capacity_gbps;
}

}  // namespace

const Route& PathLimits::get_cached_route(const std::string& from_id,
                                          const std::string& to_id) const {
    const auto [entry, is_inserted] = routes_.try_emplace({from_id, to_id});
    if (is_inserted) {
        entry->second = find_route(*machine_, from_id, to_id).value_or(Route{});
    }
    return entry->second;
}

Route PathLimits::get_route(const Result& result) const {
    const auto* source_gpu = machine_->find_gpu(result.source);
    if (result.memory == MemoryKind::staged && source_gpu != nullptr &&
        is_destination_gpu(result)) {
        if (source_gpu->numa_node_ids.empty()) {
            return {};
        }
        auto route = concatenate_routes(
            get_cached_route(result.source, source_gpu->numa_node_ids.front()),
            get_cached_route(source_gpu->numa_node_ids.front(), result.destination));
        // The NUMA node of the runtime's staging buffers is unknown.
        route.is_peak_confirmed = false;
        return route;
    }
    const auto& executor_id = result.executor;
    if (machine_->find_gpu(executor_id) != nullptr && executor_id != result.source &&
        executor_id != result.destination) {
        return concatenate_routes(get_cached_route(result.source, executor_id),
                                  get_cached_route(executor_id, result.destination));
    }
    return get_cached_route(result.source, result.destination);
}

PathLimit PathLimits::get_device_limit(const Result& result) const {
    const auto* gpu = machine_->find_gpu(result.source);
    // A generic probe need not be bound by the memory bandwidth.
    if (gpu == nullptr || !gpu->spec || is_generic_probe(result.probe)) {
        return {};
    }
    // Clocks can boost above the specification, so the compute peak is not confirmed.
    if (result.metric == Metric::fp32 || result.metric == Metric::fp64) {
        return {.theoretical_peak =
                    result.metric == Metric::fp32 ? gpu->spec->fp32_peak : gpu->spec->fp64_peak};
    }
    if (result.unit != Unit::gigabytes_per_second || !gpu->spec->memory_peak) {
        return {};
    }
    // The gpu probe counts the bytes read plus the bytes written. Other probes count each copied
    // byte once, so their results can reach only half of the memory's theoretical peak.
    return {.theoretical_peak = *gpu->spec->memory_peak / (result.probe == ProbeId::gpu ? 1 : 2),
            .bottleneck_description = "GPU memory",
            .is_confirmed = true};
}

PathLimit PathLimits::get_limit(const Result& result) const {
    // The endpoints of a network result are hosts, whose names may look like component ids.
    if (result.probe == ProbeId::network) {
        return {};
    }
    if (result.source == result.destination) {
        return get_device_limit(result);
    }
    const auto route = get_route(result);
    if (result.unit != Unit::gigabytes_per_second || route.bottleneck == nullptr) {
        return {};
    }
    return {.theoretical_peak = route.peak_bandwidth,
            .bottleneck_description = describe_link(*route.bottleneck),
            .is_confirmed = route.is_peak_confirmed};
}

PathLimit PathLimits::get_aggregate_limit(const ResultSelection& results) const {
    std::vector<Route> routes;
    PathLimit limit{.theoretical_peak = 0, .is_confirmed = true};
    int max_hop_count = 0;
    for (const auto* result : results) {
        const auto result_limit = get_limit(*result);
        if (!result_limit.theoretical_peak) {
            return {};
        }
        *limit.theoretical_peak += *result_limit.theoretical_peak;
        limit.is_confirmed &= result_limit.is_confirmed;
        routes.push_back(get_route(*result));
        max_hop_count = std::max(max_hop_count, static_cast<int>(routes.back().links.size()));
    }
    for (int hop_index = -max_hop_count; hop_index < max_hop_count; ++hop_index) {
        limit.theoretical_peak =
            std::min(*limit.theoretical_peak,
                     compute_cut_capacity(routes, hop_index).value_or(*limit.theoretical_peak));
    }
    return results.empty() ? PathLimit{} : limit;
}

}  // namespace linkmeter
