#include "analysis/query/selection.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "model/component_id.hpp"

namespace linkmeter {

ResultSelection select_probe_results(const Run& run, const OpenEnum<ProbeId>& probe) {
    ResultSelection results;
    for (const auto& result : run.results) {
        if (result.probe == probe && result.metric != Metric::none) {
            results.push_back(&result);
        }
    }
    return results;
}

ResultSelection filter_results(ResultSelection results,
                               const std::function<bool(const Result&)>& predicate) {
    std::erase_if(results, [&](const Result* result) { return !predicate(*result); });
    return results;
}

ResultSelection filter_measured(ResultSelection results) {
    return filter_results(std::move(results),
                          [](const Result& result) { return result.value.has_value(); });
}

std::vector<double> get_values(const ResultSelection& results) {
    std::vector<double> values;
    for (const auto* result : filter_measured(results)) {
        values.push_back(*result->value);
    }
    return values;
}

ResultSelection filter_most_common_size(const ResultSelection& results) {
    using Endpoints = std::pair<ComponentId, ComponentId>;
    const auto get_endpoint_pair = [](const Result& result) {
        return Endpoints(std::minmax(result.source, result.destination));
    };
    std::map<Endpoints, std::map<std::size_t, int>> result_counts;
    for (const auto* result : results) {
        ++result_counts[get_endpoint_pair(*result)][result->bytes];
    }
    return filter_results(results, [&](const Result& result) {
        const auto most_common_size = std::ranges::max_element(
            result_counts[get_endpoint_pair(result)], {},
            [](const auto& size_entry) { return std::pair(size_entry.second, size_entry.first); });
        return result.bytes == most_common_size->first;
    });
}

bool is_destination_gpu(const Result& result) {
    return result.destination.is_gpu();
}

const ComponentId& get_gpu_endpoint(const Result& result) {
    return is_destination_gpu(result) ? result.destination : result.source;
}

const ComponentId& get_host_endpoint(const Result& result) {
    return is_destination_gpu(result) ? result.source : result.destination;
}

bool has_endpoint(const Result& result, std::string_view component_id) {
    return result.source == component_id || result.destination == component_id;
}

bool is_peer_access_unavailable(const Result& result) {
    return result.status == Status::skipped && result.reason.code == ReasonCode::no_peer_access;
}

bool is_host_memory_result(const Result& result) {
    return result.probe == ProbeId::host_memory ||
           (result.source == result.destination &&
            result.source.get_kind() == ComponentKind::numa_node);
}

bool is_generic_probe(const OpenEnum<ProbeId>& probe) {
    constexpr std::array probes_with_rules{
        ProbeId::none,     ProbeId::host_device,    ProbeId::gpu,         ProbeId::peer,
        ProbeId::affinity, ProbeId::unified_memory, ProbeId::host_memory, ProbeId::transfer,
        ProbeId::soak,     ProbeId::network};
    return std::ranges::none_of(probes_with_rules, [&](ProbeId id) { return probe == id; });
}

OpenEnum<ProbeId> get_generic_probe(const Result& result) {
    return is_generic_probe(result.probe) ? result.probe : ProbeId::none;
}

}  // namespace linkmeter
