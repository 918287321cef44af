#include "cluster/node_barrier.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace linkmeter {

NodeBarrier::NodeBarrier(MessageTransport& transport, std::vector<int> rank_by_node,
                         int own_node_index, Deadline job_deadline)
    : transport_(&transport),
      rank_by_node_(std::move(rank_by_node)),
      own_node_index_(own_node_index),
      job_deadline_(job_deadline) {}

int NodeBarrier::get_coordinator_index() const {
    int node_index = 0;
    while (lost_node_indices_.contains(node_index)) {
        ++node_index;
    }
    return node_index;
}

double NodeBarrier::get_seconds_since_release() const {
    return std::chrono::duration<double>(Deadline::clock::now() - last_release_time_).count();
}

std::vector<int> NodeBarrier::get_other_ranks() const {
    std::vector<int> other_node_ranks;
    for (int node_index = 0; node_index < std::ssize(rank_by_node_); ++node_index) {
        if (node_index != own_node_index_ && !lost_node_indices_.contains(node_index)) {
            other_node_ranks.push_back(rank_by_node_[node_index]);
        }
    }
    return other_node_ranks;
}

MessageFields NodeBarrier::synchronize_nodes(double timeout_seconds, const MessageFields& payload) {
    constexpr int max_coordinator_attempts = 3;
    ++sequence_number_;
    // Deadlines count from the previous barrier's release, so that all nodes agree on them. A node
    // whose partner hung arrives one timeout late, so the coordinator waits for two timeouts. The
    // other nodes wait for three, and then retry with the next coordinator.
    const auto compute_deadline = [&](int timeout_multiple) {
        return make_deadline(
            std::max((timeout_multiple * timeout_seconds) - get_seconds_since_release(),
                     timeout_seconds / 2));
    };
    for (int attempt_index = 0; attempt_index < max_coordinator_attempts; ++attempt_index) {
        auto gathered_payload =
            get_coordinator_index() == own_node_index_
                ? coordinate_barrier(compute_deadline((3 * attempt_index) + 2), payload)
                : join_barrier(compute_deadline((3 * attempt_index) + 3), payload);
        if (gathered_payload) {
            last_release_time_ = make_deadline(0);
            return std::move(*gathered_payload);
        }
        lost_node_indices_.insert(get_coordinator_index());
    }
    throw ConnectionLostError(
        fmt::format("no response from {} successive coordinator nodes", max_coordinator_attempts));
}

std::optional<MessageFields> NodeBarrier::coordinate_barrier(Deadline deadline,
                                                             MessageFields payload) {
    const auto expected_ranks = get_other_ranks();
    std::set<int> pending_ranks(expected_ranks.begin(), expected_ranks.end());
    while (!pending_ranks.empty()) {
        const auto message = transport_->receive_message(Channel::barrier_arrival, deadline);
        if (!message) {
            break;
        }
        if (message->fields.at(0) == std::to_string(sequence_number_) &&
            pending_ranks.erase(message->source_rank) > 0) {
            payload.insert(payload.end(), message->fields.begin() + 1, message->fields.end());
        }
    }
    const auto arrived_count = expected_ranks.size() - pending_ranks.size() + 1;
    if (2 * arrived_count < rank_by_node_.size()) {
        throw ConnectionLostError(fmt::format("only {} of the {} other nodes responded",
                                              arrived_count - 1, rank_by_node_.size() - 1));
    }
    MessageFields lost_node_fields;
    for (int node_index = 0; node_index < std::ssize(rank_by_node_); ++node_index) {
        if (pending_ranks.contains(rank_by_node_[node_index]) ||
            lost_node_indices_.contains(node_index)) {
            lost_node_indices_.insert(node_index);
            lost_node_fields.push_back(std::to_string(node_index));
        }
    }
    is_past_deadline_ = get_seconds_until(job_deadline_) == 0;
    transport_->send_message(Channel::barrier_release,
                             {std::to_string(sequence_number_), is_past_deadline_ ? "1" : "0",
                              mpi::pack_fields(lost_node_fields), mpi::pack_fields(payload)},
                             expected_ranks);
    return payload;
}

std::optional<MessageFields> NodeBarrier::join_barrier(Deadline deadline, MessageFields payload) {
    payload.insert(payload.begin(), std::to_string(sequence_number_));
    transport_->send_message(Channel::barrier_arrival, payload,
                             {rank_by_node_[get_coordinator_index()]});
    while (const auto message = transport_->receive_message(Channel::barrier_release, deadline)) {
        const auto& fields = message->fields;
        if (fields.at(0) != std::to_string(sequence_number_)) {
            continue;
        }
        is_past_deadline_ = fields.at(1) == "1";
        for (const auto& node_index : mpi::unpack_fields(fields.at(2))) {
            lost_node_indices_.insert(std::stoi(node_index));
        }
        if (lost_node_indices_.contains(own_node_index_)) {
            throw ConnectionLostError(
                "this node reached the barrier after the timeout, and the other nodes continued "
                "without it");
        }
        return mpi::unpack_fields(fields.at(3));
    }
    return std::nullopt;
}

}  // namespace linkmeter
