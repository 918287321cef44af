#include "cluster/network_plan.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "util/units.hpp"

namespace linkmeter {
namespace {

using ClusterNodes = std::vector<ClusterNode>;
using NetworkRounds = std::vector<NetworkRound>;

/// The partner count of the rail, GPU buffer and remeasurement rounds. Three partners distinguish a
/// slow node from a slow pair, even if the node is idle in one round.
constexpr int reduced_partner_count = 3;

std::vector<std::size_t> get_message_sizes(const NetworkRequest& request) {
    return request.message_sizes.empty() ? std::vector{4 * MiB} : request.message_sizes;
}

std::size_t get_largest_message_size(const NetworkRequest& request) {
    return std::ranges::max(get_message_sizes(request));
}

std::vector<NetworkCase> make_network_cases(const NetworkRequest& request,
                                            bool includes_reverse_direction) {
    std::vector<NetworkCase> cases{{NetworkTraffic::latency, 8}};
    for (const auto bytes : get_message_sizes(request)) {
        cases.push_back({NetworkTraffic::one_way, bytes});
        if (includes_reverse_direction) {
            cases.push_back(
                {.traffic = NetworkTraffic::one_way, .bytes = bytes, .is_reversed = true});
        }
    }
    cases.push_back({NetworkTraffic::duplex, get_largest_message_size(request)});
    return cases;
}

/// Appends a copy of `round_template` for each round scheduled among the participating nodes.
void add_rounds(NetworkRounds& rounds, const ClusterNodes& nodes, int partner_count,
                NetworkRound round_template,
                const std::function<bool(const ClusterNode&)>& is_participant) {
    std::vector<int> participant_indices;
    for (int node_index = 0; node_index < std::ssize(nodes); ++node_index) {
        if (is_participant(nodes[node_index])) {
            participant_indices.push_back(node_index);
        }
    }
    const bool is_single_node = nodes.size() == 1 && participant_indices.size() == 1 &&
                                round_template.rail.empty() && !nodes.front().spare_ranks.empty();
    for (auto& pairs :
         is_single_node
             ? std::vector<PairRound>(1, {{0, 0}})
             : schedule_pair_rounds(static_cast<int>(participant_indices.size()), partner_count)) {
        for (auto& [a, b] : pairs) {
            a = participant_indices[a];
            b = participant_indices[b];
        }
        round_template.pairs = std::move(pairs);
        rounds.push_back(round_template);
    }
}

}  // namespace

NetworkRounds plan_pairwise_rounds(const ClusterNodes& nodes, const NetworkRequest& request) {
    NetworkRounds rounds;
    add_rounds(rounds, nodes,
               request.partner_count > 0
                   ? request.partner_count
                   : get_default_partner_count(static_cast<int>(nodes.size())),
               {.cases = make_network_cases(request, nodes.size() > 1)},
               [](const ClusterNode&) { return true; });
    return rounds;
}

NetworkRounds plan_remeasurement_rounds(const std::vector<NodePair>& slow_pairs,
                                        const NetworkRequest& request) {
    NetworkRounds rounds;
    for (const auto& pairs : pack_pairs_into_rounds(slow_pairs, reduced_partner_count)) {
        rounds.push_back({pairs,
                          {{.traffic = NetworkTraffic::one_way,
                            .bytes = get_largest_message_size(request),
                            .sample_count = 27}}});
    }
    return rounds;
}

NetworkRounds plan_additional_rounds(const ClusterNodes& nodes, const NetworkRequest& request) {
    const auto bytes = get_largest_message_size(request);
    NetworkRounds rounds;
    if (nodes.size() >= 4) {
        // Use many samples, so that most are taken while all pairs are transferring.
        rounds.push_back(
            {schedule_bisection_round(static_cast<int>(nodes.size())),
             {{.traffic = NetworkTraffic::bisection, .bytes = bytes, .sample_count = 64}}});
    }
    std::set<std::string> rails;
    bool uses_gpu_aware_mpi = !request.forces_staging;
    for (const auto& node : nodes) {
        uses_gpu_aware_mpi &= node.has_gpu_aware_mpi || !node.has_gpu;
        for (const auto& [rail, rank] : node.rank_by_rail) {
            rails.insert(rail);
        }
    }
    const auto add_rail_rounds = [&](NetworkBuffers buffers) {
        for (const auto& rail : rails) {
            add_rounds(rounds, nodes, reduced_partner_count,
                       {.cases = {{NetworkTraffic::one_way, bytes},
                                  {.traffic = NetworkTraffic::one_way,
                                   .bytes = bytes,
                                   .is_reversed = true}},
                        .rail = rail,
                        .buffers = buffers},
                       [&](const ClusterNode& node) {
                           return node.rank_by_rail.contains(rail) &&
                                  (node.has_gpu || buffers == NetworkBuffers::pageable);
                       });
        }
    };
    add_rail_rounds(NetworkBuffers::pageable);
    add_rounds(rounds, nodes, reduced_partner_count,
               {.cases = make_network_cases(request, nodes.size() > 1),
                .buffers = uses_gpu_aware_mpi ? NetworkBuffers::device : NetworkBuffers::staged},
               &ClusterNode::has_gpu);
    if (uses_gpu_aware_mpi) {
        add_rail_rounds(NetworkBuffers::device);
    }
    return rounds;
}

}  // namespace linkmeter
