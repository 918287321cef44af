#pragma once

#include <cstddef>
#include <vector>

#include "analysis/fleet/network_record.hpp"
#include "cluster/pair_schedule.hpp"
#include "cluster/rank_table.hpp"

namespace linkmeter {

struct NetworkRequest {
    /// The message sizes in bytes. Empty selects 4 MiB.
    std::vector<std::size_t> message_sizes;
    /// The number of partners per node. Zero selects get_default_partner_count.
    int partner_count = 0;
    /// Stage GPU buffers through host memory even if the MPI library is GPU-aware.
    bool forces_staging = false;
};

/// One measurement that all pairs of a round run concurrently.
struct NetworkCase {
    NetworkTraffic traffic = NetworkTraffic::one_way;
    std::size_t bytes = 0;
    /// The second node of each pair, not the first, is the initiator (see mpi::TransferCase).
    bool is_reversed = false;
    int sample_count = 9;
};

/// Disjoint node pairs that run `cases` at the same time. In a single-node job, a pair holds the
/// same node index twice and denotes two ranks of that node.
struct NetworkRound {
    PairRound pairs;
    std::vector<NetworkCase> cases;
    std::string rail;
    NetworkBuffers buffers = NetworkBuffers::pageable;
};

/// Plans the rounds that use host buffers and leave the choice of NIC ports to the MPI library.
std::vector<NetworkRound> plan_pairwise_rounds(const std::vector<ClusterNode>& nodes,
                                               const NetworkRequest& request);
/// Plans longer remeasurements of `slow_pairs`, with the rest of the network nearly idle.
std::vector<NetworkRound> plan_remeasurement_rounds(const std::vector<NodePair>& slow_pairs,
                                                    const NetworkRequest& request);
/// Plans the bisection round, the rail rounds and the rounds with GPU buffers. The rounds with GPU
/// buffers come last, because a GPU may hang.
std::vector<NetworkRound> plan_additional_rounds(const std::vector<ClusterNode>& nodes,
                                                 const NetworkRequest& request);

}  // namespace linkmeter
