#include "analysis/advice/selection_rates.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/advice/cpu_assignment.hpp"
#include "analysis/query/selection.hpp"
#include "topology/routes.hpp"

namespace linkmeter {
namespace {

using EndpointIds = std::pair<std::string, std::string>;

/// Returns the highest bandwidth over all copy methods for each pair of source and destination, or
/// zero if any copy between the two failed or stalled.
std::map<EndpointIds, double> find_best_copy_rates(const ResultSelection& results) {
    const auto copies = filter_results(results, [](const Result& result) {
        return result.traffic_pattern == TrafficPattern::single && result.metric == Metric::copy;
    });
    std::map<EndpointIds, double> rates;
    for (const auto* result : filter_measured(copies)) {
        auto& rate = rates[{result->source, result->destination}];
        rate = std::max(rate, *result->value);
    }
    for (const auto* result : copies) {
        if (result->status == Status::failed || result->is_stalled) {
            rates[{result->source, result->destination}] = 0;
        }
    }
    return rates;
}

/// A busy GPU is not measured, which must not invalidate the other GPUs' measurements.
bool should_have_measurements(const Gpu* gpu) {
    return gpu->state != GpuState::busy;
}

PeerPath get_theoretical_peer_path(const Machine& machine, const Gpu& a, const Gpu& b) {
    const auto route = find_route(machine, a.id, b.id).value_or(Route{});
    return {.rate = route.peak_bandwidth.value_or(0),
            .socket_link_count =
                static_cast<int>(std::ranges::count(route.links, LinkKind::socket, &Link::kind)),
            .link_count = static_cast<int>(route.links.size())};
}

std::vector<Bottleneck> find_bottlenecks(const Machine& machine, const GpuList& gpus,
                                         const std::vector<Route>& routes, double efficiency) {
    std::map<std::string, Bottleneck> bottlenecks_by_id;
    const auto add_gpu_to_bottleneck = [&](std::size_t gpu_index, const std::string& component_id,
                                           const Bottleneck& initial_value) {
        bottlenecks_by_id.try_emplace(component_id, initial_value)
            .first->second.gpu_indices.push_back(gpu_index);
    };
    for (std::size_t gpu_index = 0; gpu_index < gpus.size(); ++gpu_index) {
        for (const auto* link : routes[gpu_index].links) {
            if (link->kind == LinkKind::pcie) {
                add_gpu_to_bottleneck(
                    gpu_index, link->endpoint_b,
                    {.kind = Bottleneck::Kind::link,
                     .capacity = link->peak_bandwidth
                                     ? std::optional(*link->peak_bandwidth * efficiency)
                                     : link->peak_bandwidth});
            }
        }
        for (const auto& hop_id : routes[gpu_index].component_ids) {
            if (machine.find_numa_node(hop_id) != nullptr) {
                add_gpu_to_bottleneck(gpu_index, hop_id, {.kind = Bottleneck::Kind::numa_node});
            } else if (machine.find_package(hop_id) != nullptr) {
                add_gpu_to_bottleneck(gpu_index, hop_id, {.kind = Bottleneck::Kind::package});
            }
        }
    }
    std::vector<Bottleneck> bottlenecks;
    for (auto& [component_id, bottleneck] : bottlenecks_by_id) {
        if (bottleneck.gpu_indices.size() > 1) {
            bottlenecks.push_back(std::move(bottleneck));
        }
    }
    return bottlenecks;
}

/// Sets the capacity of each bottleneck whose GPUs were measured concurrently. If their concurrent
/// rates sum to less than 90% of their standalone rates, that sum is the capacity. Otherwise the
/// bottleneck does not slow them, and its capacity is cleared.
void apply_concurrent_measurements(HostRates& rates, const Run& run, const GpuList& gpus) {
    std::map<std::string, double> concurrent_rates;
    for (const auto* result : filter_measured(select_probe_results(run, ProbeId::affinity))) {
        if (result->traffic_pattern == TrafficPattern::all_gpus &&
            result->variant == variants::near && is_destination_gpu(*result)) {
            concurrent_rates[result->destination] =
                std::max(concurrent_rates[result->destination], *result->value);
        }
    }
    for (auto& bottleneck : rates.bottlenecks) {
        double concurrent_sum = 0;
        double standalone_sum = 0;
        double max_standalone_rate = 0;
        bool are_all_gpus_measured = true;
        for (const auto gpu_index : bottleneck.gpu_indices) {
            const auto rate_entry = concurrent_rates.find(gpus[gpu_index]->id);
            are_all_gpus_measured &= rate_entry != concurrent_rates.end();
            concurrent_sum += rate_entry != concurrent_rates.end() ? rate_entry->second : 0;
            standalone_sum += rates.standalone_rates[gpu_index];
            max_standalone_rate = std::max(max_standalone_rate, rates.standalone_rates[gpu_index]);
        }
        if (are_all_gpus_measured) {
            bottleneck.capacity = concurrent_sum < 0.9 * standalone_sum
                                      ? std::optional(std::max(concurrent_sum, max_standalone_rate))
                                      : std::nullopt;
        }
    }
}

}  // namespace

void merge_similar_rates(std::vector<double*> rates) {
    std::ranges::sort(rates, std::greater{}, [](const double* rate) { return *rate; });
    double reference_rate = rates.empty() ? 0 : *rates.front();
    for (auto* rate : rates) {
        reference_rate = *rate < 0.95 * reference_rate ? *rate : reference_rate;
        *rate = reference_rate;
    }
}

PeerRates compute_peer_rates(const Run& run, const GpuList& gpus) {
    const auto measured_rates = find_best_copy_rates(select_probe_results(run, ProbeId::peer));
    PeerRates rates{.is_measured = !measured_rates.empty(),
                    .paths = std::vector(gpus.size(), std::vector<PeerPath>(gpus.size()))};
    for (const auto* a : gpus) {
        for (const auto* b : gpus) {
            rates.is_measured &= a == b || measured_rates.contains({a->id, b->id}) ||
                                 !should_have_measurements(a) || !should_have_measurements(b);
        }
    }
    std::vector<double*> merged_rates;
    for (std::size_t a = 0; a < gpus.size(); ++a) {
        for (std::size_t b = 0; b < a; ++b) {
            auto path = get_theoretical_peer_path(run.machine, *gpus[a], *gpus[b]);
            const auto get_rate = [&](std::size_t source_index, std::size_t destination_index) {
                const auto rate_entry =
                    measured_rates.find({gpus[source_index]->id, gpus[destination_index]->id});
                return rate_entry != measured_rates.end() ? rate_entry->second : path.rate;
            };
            // A failed path counts as zero even if the other rates are theoretical peaks.
            const double slower_rate = std::min(get_rate(a, b), get_rate(b, a));
            path.rate = rates.is_measured || slower_rate == 0 ? slower_rate : path.rate;
            path.merged_rate = path.rate;
            rates.paths[a][b] = rates.paths[b][a] = path;
            merged_rates.insert(merged_rates.end(),
                                {&rates.paths[a][b].merged_rate, &rates.paths[b][a].merged_rate});
        }
    }
    merge_similar_rates(merged_rates);
    return rates;
}

HostRates compute_host_rates(const Run& run, const GpuList& gpus) {
    auto results = select_probe_results(run, ProbeId::affinity);
    if (results.empty()) {
        results = filter_results(select_probe_results(run, ProbeId::host_device), &Result::memory,
                                 MemoryKind::pinned);
    }
    std::map<std::string, double> measured_rates;
    std::set<std::string> failed_component_ids;
    for (const auto& [endpoints, rate] : find_best_copy_rates(results)) {
        if (rate == 0) {
            failed_component_ids.insert({endpoints.first, endpoints.second});
        }
        measured_rates[endpoints.second] = std::max(measured_rates[endpoints.second], rate);
    }
    HostRates rates{
        .is_measured = !measured_rates.empty() && std::ranges::all_of(gpus, [&](const Gpu* gpu) {
            return measured_rates.contains(gpu->id) || !should_have_measurements(gpu);
        })};
    const auto preferred_numa_nodes_by_gpu = find_preferred_numa_nodes(run);
    std::vector<Route> routes;
    // The highest fraction of its route's theoretical peak that any GPU reaches. A shared PCIe link
    // is assumed to reach the same fraction of its own theoretical peak.
    double efficiency = 0;
    for (const auto* gpu : gpus) {
        const auto& preferred_numa_nodes = preferred_numa_nodes_by_gpu.at(gpu->id);
        const auto& route = routes.emplace_back(
            find_route(run.machine,
                       preferred_numa_nodes.empty() ? "" : preferred_numa_nodes.front(), gpu->id)
                .value_or(Route{}));
        const double rate =
            rates.is_measured ? measured_rates[gpu->id] : route.peak_bandwidth.value_or(0);
        rates.standalone_rates.push_back(failed_component_ids.contains(gpu->id) ? 0 : rate);
        efficiency = std::max(
            efficiency,
            route.peak_bandwidth > 0 ? rates.standalone_rates.back() / *route.peak_bandwidth : 1);
    }
    rates.bottlenecks = find_bottlenecks(run.machine, gpus, routes, efficiency);
    if (rates.is_measured) {
        apply_concurrent_measurements(rates, run, gpus);
    }
    return rates;
}

}  // namespace linkmeter
