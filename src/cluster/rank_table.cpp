#include "cluster/rank_table.hpp"

#include <set>

namespace linkmeter {
namespace {

RankInfo parse_rank_info(const std::string& text) {
    const auto fields = mpi::unpack_fields(text);
    return {fields.at(0), fields.at(1) == "1", fields.at(2) == "1", fields.at(3)};
}

}  // namespace

std::string serialize_rank_info(const RankInfo& rank_info) {
    return mpi::pack_fields({rank_info.host, rank_info.is_measuring_rank ? "1" : "0",
                             rank_info.has_gpu ? "1" : "0", rank_info.rail});
}

RankTable parse_rank_table(const MessageFields& response) {
    RankTable rank_table{.own_rank = std::stoi(response.at(1)),
                         .rank_count = static_cast<int>(response.size() / 2) - 1};
    std::vector<RankInfo> rank_infos;
    std::set<std::string> hosts;
    std::map<std::string, std::size_t> node_index_by_host;
    for (int rank = 0; rank < rank_table.rank_count; ++rank) {
        const auto& rank_info = rank_infos.emplace_back(parse_rank_info(response[(2 * rank) + 3]));
        hosts.insert(rank_info.host);
        // Several ranks of one host may claim to be its measuring rank if they run in separate
        // containers, which do not share a LocalRankLock. The lowest such rank is used.
        if (rank_info.is_measuring_rank &&
            node_index_by_host.emplace(rank_info.host, rank_table.nodes.size()).second) {
            rank_table.nodes.push_back(
                {rank_info.host, rank, rank_info.has_gpu, response[(2 * rank) + 2] == "1"});
            if (rank == rank_table.own_rank) {
                rank_table.own_node_index = node_index_by_host[rank_info.host];
            }
        }
    }
    for (int rank = 0; rank < rank_table.rank_count; ++rank) {
        const auto entry = node_index_by_host.find(rank_infos[rank].host);
        if (entry != node_index_by_host.end() &&
            rank_table.nodes[entry->second].measuring_rank != rank) {
            auto& node = rank_table.nodes[entry->second];
            node.spare_ranks.push_back(rank);
            if (!rank_infos[rank].rail.empty()) {
                node.rank_by_rail.emplace(rank_infos[rank].rail, rank);
            }
        }
    }
    rank_table.hosts.assign(hosts.begin(), hosts.end());
    return rank_table;
}

}  // namespace linkmeter
