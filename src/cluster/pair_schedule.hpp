#pragma once

#include <utility>
#include <vector>

// Schedules of node pairs. Node indices start at zero, and every node computes the same schedule.

namespace linkmeter {

using NodePair = std::pair<int, int>;
/// Disjoint pairs: no node occurs twice.
using PairRound = std::vector<NodePair>;

/// Returns `node_count` - 1 for up to 16 nodes, otherwise 8.
int get_default_partner_count(int node_count);

/// Schedules `partner_count` rounds without repeating a pair, or all pairs if `partner_count` is at
/// least `node_count` - 1. Each node's partners are spread evenly over the index range. If
/// `node_count` is odd, one node is idle in each round.
std::vector<PairRound> schedule_pair_rounds(int node_count, int partner_count);

/// Pairs the first half of the nodes with the second half.
PairRound schedule_bisection_round(int node_count);

/// Packs `pairs` in order into at most `max_round_count` rounds, and drops those that do not fit.
std::vector<PairRound> pack_pairs_into_rounds(const std::vector<NodePair>& pairs,
                                              int max_round_count);

}  // namespace linkmeter
