#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cluster/network_plan.hpp"
#include "cluster/network_results.hpp"
#include "cluster/node_barrier.hpp"
#include "cluster/node_ranks.hpp"

namespace linkmeter {

/// Runs this node's part of the network rounds, and adds a result for each case in which this node
/// is a sender.
class NetworkProbe {
public:
    /// `save_checkpoint` is called before each round with a description of that round.
    NetworkProbe(Run& run, const RankTable& rank_table, NodeRanks& node_ranks, NodeBarrier& barrier,
                 double timeout_seconds, std::function<void(const std::string&)> save_checkpoint);

    /// Adds a skipped result for the members of `rails` that no rank is bound to.
    void record_unbound_rails(std::vector<std::string> rails);
    /// measure_network and poll_ranks throw JobInterruptedError or ConnectionLostError.
    void measure_network(const NetworkRequest& request);
    /// Determines which nodes, and which spare ranks of this node, still respond.
    void poll_ranks();

private:
    /// The two ranks of a pair, from this node's point of view.
    struct PairEndpoints {
        int partner_node_index = 0;
        int own_rank = 0;
        int peer_rank = 0;
        bool is_initiator = false;
    };

    void run_rounds(const std::vector<NetworkRound>& rounds);
    [[nodiscard]] std::optional<PairEndpoints> find_endpoints(const NetworkRound& round) const;
    void open_gpus(const std::vector<NetworkRound>& rounds);
    void run_case(const NetworkRound& round, const NetworkCase& network_case,
                  const PairEndpoints& endpoints);
    MessageFields execute_case(const NetworkRound& round, const NetworkCase& network_case,
                               const PairEndpoints& endpoints);
    void store_best_result(const Result& result);
    std::vector<NodePair> gather_slow_pairs();

    Run* run_;
    const std::vector<ClusterNode>* nodes_;
    int own_node_index_;
    NodeRanks* node_ranks_;
    NodeBarrier* barrier_;
    double timeout_seconds_;
    std::function<void(const std::string&)> save_checkpoint_;
    /// Peer ranks with which a case stalled. Each retry would delay every node by one timeout.
    std::set<int> stalled_ranks_;
    /// The component id of the GPU that each of this node's ranks has opened.
    std::map<int, std::string> gpu_id_by_rank_;
};

}  // namespace linkmeter
