#include "cluster/node_ranks.hpp"

#include <fmt/core.h>

namespace linkmeter {

std::map<int, MessageFields> NodeRanks::execute_commands(
    const std::map<int, MessageFields>& commands, double timeout_seconds) {
    const auto deadline = make_deadline(timeout_seconds);
    std::map<int, MessageFields> responses;
    std::set<int> pending_ranks;
    for (const auto& [rank, command] : commands) {
        responses[rank] = mpi::encode_failure(
            {Status::timed_out,
             {ReasonCode::stalled,
              fmt::format("rank {} did not respond within {:.3g} s", rank, timeout_seconds)}});
        if (rank != own_rank_ && !unresponsive_ranks_.contains(rank)) {
            mpi_process_->send_message(Channel::commands, command, {rank});
            pending_ranks.insert(rank);
        }
    }
    if (commands.contains(own_rank_)) {
        responses[own_rank_] = mpi_process_->execute_command(commands.at(own_rank_), deadline);
    }
    while (!pending_ranks.empty()) {
        auto message = mpi_process_->receive_message(Channel::responses, deadline);
        if (!message) {
            unresponsive_ranks_.merge(pending_ranks);
        } else if (pending_ranks.erase(message->source_rank) > 0) {
            responses[message->source_rank] = std::move(message->fields);
        }
    }
    return responses;
}

bool serve_until_finished(MpiProcess& mpi_process, Deadline deadline) {
    while (const auto message = mpi_process.receive_message(Channel::commands, deadline)) {
        if (message->fields.at(0) == "finish") {
            mpi_process.finalize_mpi();
            return true;
        }
        mpi_process.send_message(Channel::responses,
                                 mpi_process.execute_command(message->fields, deadline),
                                 {message->source_rank});
    }
    return false;
}

}  // namespace linkmeter
