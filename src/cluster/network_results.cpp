#include "cluster/network_results.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/statistics.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {

namespace {

TrafficPattern to_traffic_pattern(NetworkTraffic traffic) {
    return traffic == NetworkTraffic::duplex      ? TrafficPattern::duplex
           : traffic == NetworkTraffic::bisection ? TrafficPattern::bisection
                                                  : TrafficPattern::single;
}

std::pair<Status, ReasonCode> classify_node_failure(NodeFailureKind failure_kind) {
    switch (failure_kind) {
        case NodeFailureKind::lost:
            return {Status::timed_out, ReasonCode::stalled};
        case NodeFailureKind::disconnected:
            return {Status::failed, ReasonCode::other};
        case NodeFailureKind::interrupted:
            return {Status::skipped, ReasonCode::interrupted};
        case NodeFailureKind::no_partner:
            return {Status::skipped, ReasonCode::unsupported};
        case NodeFailureKind::unfinished:
            break;
    }
    return {Status::skipped, ReasonCode::other};
}

}  // namespace

MemoryKind to_memory_kind(NetworkBuffers buffers) {
    return buffers == NetworkBuffers::device   ? MemoryKind::device
           : buffers == NetworkBuffers::staged ? MemoryKind::staged
                                               : MemoryKind::pageable;
}

Result make_host_pair_result(const std::string& source_host, const std::string& destination_host) {
    return {.probe = ProbeId::network,
            .source = ComponentId::make_host(source_host),
            .destination = ComponentId::make_host(destination_host),
            .method = Method::mpi};
}

Result make_network_result(const NetworkRound& round, const NetworkCase& network_case,
                           const std::string& source_host, const std::string& destination_host) {
    const bool is_latency = network_case.traffic == NetworkTraffic::latency;
    auto result = make_host_pair_result(source_host, destination_host);
    result.memory = to_memory_kind(round.buffers);
    result.traffic_pattern = to_traffic_pattern(network_case.traffic);
    result.metric = is_latency ? Metric::message_latency : Metric::copy;
    result.bytes = network_case.bytes;
    result.variant = round.rail;
    result.unit = is_latency ? Unit::nanoseconds : Unit::gigabytes_per_second;
    result.timer = host_timer;
    return result;
}

bool apply_response_status(Result& result, const MessageFields& response) {
    const auto failure = mpi::decode_failure(response);
    if (failure) {
        mark_unmeasured(result, failure->status, failure->reason);
        result.is_stalled = result.status == Status::timed_out;
    }
    return !failure;
}

void apply_transfer_timing(Result& result, const mpi::TransferTiming& timing) {
    if (!timing.is_verified) {
        mark_unmeasured(result, Status::failed,
                        {ReasonCode::data_mismatch,
                         "data mismatch: the received data differs from the sent data"});
        return;
    }
    std::vector<double> values;
    values.reserve(timing.sample_seconds.size());
    for (const double seconds : timing.sample_seconds) {
        values.push_back(result.unit == Unit::nanoseconds
                             ? seconds / 2 * 1e9
                             : to_gigabytes_per_second(result.bytes, seconds));
    }
    result.status = Status::measured;
    result.is_verified = true;
    result.value = compute_median(values);
    result.sample_count = static_cast<int>(values.size());
    result.spread =
        (compute_quantile(values, 0.75) - compute_quantile(values, 0.25)) / *result.value;
}

void record_used_ports(Result& result, std::uint64_t message_count,
                       const TxByteCounters& counters_before) {
    const auto used_ports =
        find_used_ports(message_count * result.bytes, counters_before, read_tx_counters("/"));
    const auto& rail = result.variant;
    result.executor = join_strings(used_ports, ",");
    if (!rail.empty() && std::ranges::count(used_ports, rail) == 0) {
        mark_unmeasured(
            result, Status::skipped,
            {ReasonCode::unsupported,
             fmt::format("the transmit counters do not show that MPI used rail {}", rail)});
    }
}

Result make_node_failure_result(NodeFailureKind failure_kind, const std::string& host,
                                const std::string& affected_host, const std::string& message) {
    auto result = make_host_pair_result(host, affected_host);
    result.variant = get_name(failure_kind);
    const auto [status, code] = classify_node_failure(failure_kind);
    mark_unmeasured(result, status, {code, message});
    return result;
}

}  // namespace linkmeter
