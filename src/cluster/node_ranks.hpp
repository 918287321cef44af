#pragma once

#include <map>
#include <set>

#include "cluster/mpi_process.hpp"

namespace linkmeter {

/// The measuring rank's interface to the MPI helpers of all ranks on its node.
class NodeRanks {
public:
    NodeRanks(MpiProcess& mpi_process, int own_rank)
        : mpi_process_(&mpi_process), own_rank_(own_rank) {}

    /// Runs one command per rank concurrently, and returns each rank's response. Once a spare rank
    /// has failed to respond, each of its responses is a failure with Status::timed_out.
    std::map<int, MessageFields> execute_commands(const std::map<int, MessageFields>& commands,
                                                  double timeout_seconds);

private:
    MpiProcess* mpi_process_;
    int own_rank_;
    std::set<int> unresponsive_ranks_;
};

/// The main loop of a spare rank: forwards the measuring rank's commands to `mpi_process` until
/// the "finish" command arrives.
/// Returns false if `deadline` passes first.
bool serve_until_finished(MpiProcess& mpi_process, Deadline deadline);

}  // namespace linkmeter
