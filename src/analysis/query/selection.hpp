#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <type_traits>
#include <vector>

#include "model/run.hpp"

namespace linkmeter {

/// A subset of a run's results, in the run's order.
using ResultSelection = std::vector<const Result*>;

/// Returns the results of `probe`, measured or not. Omits the placeholder results, which have no
/// metric and only record that a GPU was unavailable.
ResultSelection select_probe_results(const Run& run, const OpenEnum<ProbeId>& probe);

ResultSelection filter_results(ResultSelection results,
                               const std::function<bool(const Result&)>& predicate);

/// Keeps the results whose `field` equals `value`.
template <class Field, class Value>
ResultSelection filter_results(ResultSelection results, Field Result::* field, const Value& value) {
    std::erase_if(results, [&](const Result* result) { return !(result->*field == value); });
    return results;
}

ResultSelection filter_measured(ResultSelection results);
std::vector<double> get_values(const ResultSelection& results);

/// Groups `results` by `get_key`, which is a member pointer or a function of a Result that returns
/// an ordered type, such as a tuple. The groups are in the order in which their keys first appear.
template <class GetKey>
std::vector<ResultSelection> group_results(const ResultSelection& results, const GetKey& get_key) {
    using Key = std::remove_cvref_t<std::invoke_result_t<const GetKey&, const Result&>>;
    std::vector<ResultSelection> groups;
    std::map<Key, std::size_t> group_indices;
    for (const auto* result : results) {
        const auto [entry, is_inserted] =
            group_indices.try_emplace(std::invoke(get_key, *result), groups.size());
        if (is_inserted) {
            groups.emplace_back();
        }
        groups[entry->second].push_back(result);
    }
    return groups;
}

/// For each pair of endpoints, in either direction, keeps the results at the transfer size that has
/// the most results. If several sizes have equally many results, the largest size is kept.
ResultSelection filter_most_common_size(const ResultSelection& results);

/// Return the GPU endpoint and the host endpoint of an H2D or D2H transfer. For a P2P transfer,
/// they return the destination and the source, respectively.
const ComponentId& get_gpu_endpoint(const Result& result);
const ComponentId& get_host_endpoint(const Result& result);
bool is_destination_gpu(const Result& result);

bool has_endpoint(const Result& result, std::string_view component_id);
/// Returns true if `result` was skipped because its GPUs have no P2P access to each other.
bool is_peer_access_unavailable(const Result& result);
/// Returns true if `result` is from the host_memory probe, or if its source and its destination are
/// the same NUMA node.
bool is_host_memory_result(const Result& result);

/// Returns true for a probe that the analysis has no specific rules for, such as a new probe or one
/// from a newer release. Its results get only the sibling, baseline, history and fleet checks.
bool is_generic_probe(const OpenEnum<ProbeId>& probe);
/// Returns the probe of `result` if that probe is generic, and ProbeId::none otherwise. One result
/// can exclude a fault domain as the cause of another only if both return the same value.
OpenEnum<ProbeId> get_generic_probe(const Result& result);

}  // namespace linkmeter
