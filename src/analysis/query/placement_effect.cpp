#include "analysis/query/placement_effect.hpp"

#include <algorithm>
#include <map>

#include "analysis/query/selection.hpp"

namespace linkmeter {
namespace {

constexpr double placement_noise_ratio = 1.03;

/// Returns the harmonic mean of H2D and D2H bandwidth for each NUMA node.
std::map<std::string, double> compute_round_trip_rates(const ResultSelection& gpu_results) {
    std::map<std::string, double> rates_by_numa_node;
    for (const auto& numa_node_results : group_results(gpu_results, get_host_endpoint)) {
        if (const auto values = get_values(numa_node_results); values.size() == 2) {
            rates_by_numa_node[get_host_endpoint(*numa_node_results.front())] =
                2 / ((1 / values[0]) + (1 / values[1]));
        }
    }
    return rates_by_numa_node;
}

}  // namespace

std::vector<PlacementEffect> compute_placement_effects(const Run& run) {
    const auto affinity_results =
        filter_results(select_probe_results(run, ProbeId::affinity), [](const Result& result) {
            return result.traffic_pattern == TrafficPattern::single &&
                   result.method == Method::copy_engine &&
                   result.page_placement == placement_confirmed;
        });
    std::vector<PlacementEffect> effects;
    for (const auto& gpu_results : group_results(affinity_results, get_gpu_endpoint)) {
        const auto rates_by_numa_node = compute_round_trip_rates(gpu_results);
        const auto* gpu = run.machine.find_gpu(get_gpu_endpoint(*gpu_results.front()));
        if (rates_by_numa_node.size() < 2 || gpu == nullptr) {
            continue;
        }
        const auto [slowest, fastest] = std::ranges::minmax_element(
            rates_by_numa_node, {}, [](const auto& rate_entry) { return rate_entry.second; });
        double best_local_rate = 0;
        for (const auto& numa_node_id : gpu->numa_node_ids) {
            best_local_rate = std::max(best_local_rate, rates_by_numa_node.contains(numa_node_id)
                                                            ? rates_by_numa_node.at(numa_node_id)
                                                            : 0);
        }
        const double bandwidth_ratio = fastest->second / slowest->second;
        effects.push_back(
            {.gpu_id = gpu->id,
             .fastest_numa_node_id = fastest->first,
             .slowest_numa_node_id = slowest->first,
             .bandwidth_ratio = bandwidth_ratio,
             .is_significant = bandwidth_ratio > placement_noise_ratio,
             .contradicts_firmware =
                 best_local_rate > 0 && fastest->second > placement_noise_ratio * best_local_rate});
    }
    return effects;
}

}  // namespace linkmeter
