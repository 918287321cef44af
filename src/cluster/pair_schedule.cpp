#include "cluster/pair_schedule.hpp"

#include <algorithm>
#include <cstdint>
#include <set>

namespace linkmeter {

int get_default_partner_count(int node_count) {
    return node_count <= 16 ? node_count - 1 : 8;
}

std::vector<PairRound> schedule_pair_rounds(int node_count, int partner_count) {
    if (node_count < 2) {
        return {};
    }
    // Round-robin by the circle method: each round pairs the indices with the same sum modulo an
    // odd circle size. The one unpaired index is paired with the last node if `node_count` is even.
    const int circle_size = node_count % 2 == 0 ? node_count - 1 : node_count;
    const int round_count = partner_count >= node_count - 1 ? circle_size : partner_count;
    std::vector<PairRound> rounds(round_count);
    for (int round_index = 0; round_index < round_count; ++round_index) {
        const auto index_sum =
            static_cast<int>(std::int64_t{round_index} * circle_size / round_count);
        for (int node_index = 0; node_index < circle_size; ++node_index) {
            const int partner_index = (index_sum - node_index + circle_size) % circle_size;
            if (node_index < partner_index ||
                (node_index == partner_index && circle_size < node_count)) {
                rounds[round_index].emplace_back(
                    node_index, node_index == partner_index ? circle_size : partner_index);
            }
        }
    }
    return rounds;
}

PairRound schedule_bisection_round(int node_count) {
    PairRound round;
    for (int node_index = 0; node_index < node_count / 2; ++node_index) {
        round.emplace_back(node_index, node_index + ((node_count + 1) / 2));
    }
    return round;
}

std::vector<PairRound> pack_pairs_into_rounds(const std::vector<NodePair>& pairs,
                                              int max_round_count) {
    std::vector<PairRound> rounds(max_round_count);
    std::set<std::pair<int, int>> scheduled_round_nodes;
    for (const auto& [a, b] : pairs) {
        for (int round_index = 0; round_index < max_round_count; ++round_index) {
            if (!scheduled_round_nodes.contains({round_index, a}) &&
                !scheduled_round_nodes.contains({round_index, b})) {
                scheduled_round_nodes.insert({{round_index, a}, {round_index, b}});
                rounds[round_index].emplace_back(a, b);
                break;
            }
        }
    }
    std::erase(rounds, PairRound{});
    return rounds;
}

}  // namespace linkmeter
