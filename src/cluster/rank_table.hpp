#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/mpi_process.hpp"

namespace linkmeter {

/// The data that each rank sends to all others during MPI startup.
struct RankInfo {
    std::string host;
    bool is_measuring_rank = false;
    bool has_gpu = false;
    /// The NIC port that the rank is bound to, if any.
    std::string rail;
};
std::string serialize_rank_info(const RankInfo& rank_info);

struct ClusterNode {
    std::string host;
    /// The rank that runs the node's probes and represents the node at barriers. The node's other
    /// ranks are spare ranks, which only execute its commands.
    int measuring_rank = 0;
    bool has_gpu = false;
    bool has_gpu_aware_mpi = false;
    std::vector<int> spare_ranks;
    /// Maps a NIC port to the spare rank that is bound to that port.
    std::map<std::string, int> rank_by_rail;
};

struct RankTable {
    int own_rank = 0;
    int rank_count = 0;
    /// Sorted by measuring rank, which most launchers assign in rack order.
    std::vector<ClusterNode> nodes;
    /// The host names of all ranks, including hosts that have no measuring rank.
    std::vector<std::string> hosts;
    /// The index of this rank's node in `nodes`. Empty on a spare rank.
    std::optional<int> own_node_index;
};

/// Parses the MPI helper's response to the `start` command.
RankTable parse_rank_table(const MessageFields& response);

}  // namespace linkmeter
