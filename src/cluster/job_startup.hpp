#pragma once

#include <string>
#include <vector>

#include "cluster/rank_table.hpp"
#include "model/run.hpp"

namespace linkmeter {

/// Returns the rail (NIC port) for the spare rank with LocalRankLock slot `slot_index`, or "" if
/// there are too few rails. Slot 1 gets the last rail, because the measuring rank already runs on
/// the CPUs near the first NIC.
std::string select_rail_for_slot(const std::vector<std::string>& rails, int slot_index);

/// Binds the MPI helper to CPUs near its NIC and to `rail` (if not empty), then initializes MPI.
/// Throws JobInterruptedError or ConnectionLostError.
RankTable join_job(MpiProcess& mpi_process, const Run& node_run, bool is_measuring_rank,
                   const std::string& rail, Deadline deadline);

}  // namespace linkmeter
