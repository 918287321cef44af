#pragma once

#include <cstdint>
#include <string>

#include "cluster/network_plan.hpp"
#include "cluster/nic_ports.hpp"

// Converts responses of the MPI helper into network results.

namespace linkmeter {

/// Returns a result of the network probe in which only the probe, hosts and method are set.
Result make_host_pair_result(const std::string& source_host, const std::string& destination_host);
/// Returns the result of `network_case` without a value.
Result make_network_result(const NetworkRound& round, const NetworkCase& network_case,
                           const std::string& source_host, const std::string& destination_host);
/// Returns a result without a value that records a failure of `affected_host`.
Result make_node_failure_result(NodeFailureKind failure_kind, const std::string& host,
                                const std::string& affected_host, const std::string& message);

MemoryKind to_memory_kind(NetworkBuffers buffers);

/// Returns true if `response` is "ok". Otherwise marks `result` as unmeasured.
bool apply_response_status(Result& result, const MessageFields& response);
/// Sets the value of `result`, or marks it as failed if the data was not verified.
void apply_transfer_timing(Result& result, const mpi::TransferTiming& timing);
/// Sets `result.executor` to the ports whose transmit counters show the messages. Marks the result
/// of a rail round as skipped if its rail is not among those ports, because an MPI library may
/// ignore the variables that select the port.
void record_used_ports(Result& result, std::uint64_t message_count,
                       const TxByteCounters& counters_before);

}  // namespace linkmeter
