#pragma once

#include <set>
#include <string>
#include <vector>

#include "cluster/mpi_process.hpp"

namespace linkmeter {

/// A fault-tolerant barrier. Each node sends an arrival message to the coordinator, which is the
/// first node that is not lost. A node that misses the coordinator's deadline is lost. The
/// coordinator's release message lists the lost nodes. If no release message arrives, the
/// coordinator is lost and the next node becomes the coordinator.
class NodeBarrier {
public:
    /// `rank_by_node` holds the measuring rank of each node. The coordinator decides for all nodes
    /// whether `job_deadline` has passed (see is_past_deadline).
    NodeBarrier(MessageTransport& transport, std::vector<int> rank_by_node, int own_node_index,
                Deadline job_deadline);

    /// `timeout_seconds` is the longest time that a node may need since the previous barrier.
    /// Returns the concatenated payloads of all nodes. Throws ConnectionLostError if this node
    /// reaches fewer than half of the nodes, or if the coordinator lists this node as lost.
    MessageFields synchronize_nodes(double timeout_seconds, const MessageFields& payload = {});

    [[nodiscard]] int get_sequence_number() const { return sequence_number_; }
    [[nodiscard]] int get_coordinator_index() const;
    [[nodiscard]] const std::set<int>& get_lost_node_indices() const { return lost_node_indices_; }
    [[nodiscard]] bool is_past_deadline() const { return is_past_deadline_; }
    /// Returns the ranks of all other nodes that are not lost.
    [[nodiscard]] std::vector<int> get_other_ranks() const;
    [[nodiscard]] double get_seconds_since_release() const;

private:
    std::optional<MessageFields> coordinate_barrier(Deadline deadline, MessageFields payload);
    std::optional<MessageFields> join_barrier(Deadline deadline, MessageFields payload);

    MessageTransport* transport_;
    std::vector<int> rank_by_node_;
    int own_node_index_;
    Deadline job_deadline_;
    Deadline last_release_time_ = make_deadline(0);
    int sequence_number_ = 0;
    std::set<int> lost_node_indices_;
    bool is_past_deadline_ = false;
};

}  // namespace linkmeter
