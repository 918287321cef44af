#include "cluster/network_probe.hpp"

#include <algorithm>

#include "model/case_key.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

mpi::TransferKind to_transfer_kind(NetworkTraffic traffic) {
    return traffic == NetworkTraffic::latency   ? mpi::TransferKind::ping_pong
           : traffic == NetworkTraffic::one_way ? mpi::TransferKind::one_way
                                                : mpi::TransferKind::duplex;
}

}  // namespace

NetworkProbe::NetworkProbe(Run& run, const RankTable& rank_table, NodeRanks& node_ranks,
                           NodeBarrier& barrier, double timeout_seconds,
                           std::function<void(const std::string&)> save_checkpoint)
    : run_(&run),
      nodes_(&rank_table.nodes),
      own_node_index_(rank_table.own_node_index.value()),
      node_ranks_(&node_ranks),
      barrier_(&barrier),
      timeout_seconds_(timeout_seconds),
      save_checkpoint_(std::move(save_checkpoint)) {}

void NetworkProbe::measure_network(const NetworkRequest& request) {
    const auto pairwise_rounds = plan_pairwise_rounds(*nodes_, request);
    if (pairwise_rounds.empty()) {
        run_->results.push_back(
            make_node_failure_result(NodeFailureKind::no_partner, run_->host_name, run_->host_name,
                                     "the network was not measured because the job has only one "
                                     "rank; start it with mpirun or srun on at least two nodes"));
        return;
    }
    run_rounds(pairwise_rounds);
    run_rounds(plan_remeasurement_rounds(gather_slow_pairs(), request));
    auto additional_rounds = plan_additional_rounds(*nodes_, request);
    const auto first_gpu_round = std::ranges::find_if(
        additional_rounds,
        [](const NetworkRound& round) { return round.buffers != NetworkBuffers::pageable; });
    run_rounds({additional_rounds.begin(), first_gpu_round});
    additional_rounds.erase(additional_rounds.begin(), first_gpu_round);
    open_gpus(additional_rounds);
    run_rounds(additional_rounds);
    if (barrier_->is_past_deadline()) {
        auto result =
            make_node_failure_result(NodeFailureKind::interrupted, run_->host_name, run_->host_name,
                                     "--timeout expired before the last network round");
        result.reason.code = ReasonCode::run_timeout;
        run_->results.push_back(result);
    }
}

void NetworkProbe::record_unbound_rails(std::vector<std::string> rails) {
    std::erase_if(rails, [&](const auto& rail) {
        return (*nodes_)[own_node_index_].rank_by_rail.contains(rail);
    });
    if (!rails.empty()) {
        mark_unmeasured(
            run_->results.emplace_back(make_host_pair_result(run_->host_name, run_->host_name)),
            Status::skipped,
            {ReasonCode::unsupported,
             "no spare rank is available to measure rail " + join_strings(rails, ", ")});
    }
}

void NetworkProbe::poll_ranks() {
    barrier_->synchronize_nodes(timeout_seconds_);
    std::map<int, MessageFields> commands;
    for (const int rank : (*nodes_)[own_node_index_].spare_ranks) {
        commands[rank] = {"ping"};
    }
    for (const auto& [rank, response] : node_ranks_->execute_commands(commands, timeout_seconds_)) {
        if (auto result = make_host_pair_result(run_->host_name, run_->host_name);
            !apply_response_status(result, response)) {
            run_->results.push_back(result);
        }
    }
    barrier_->synchronize_nodes(timeout_seconds_);
}

std::optional<NetworkProbe::PairEndpoints> NetworkProbe::find_endpoints(
    const NetworkRound& round) const {
    const auto get_rank = [&](int node_index) {
        return round.rail.empty() ? (*nodes_)[node_index].measuring_rank
                                  : (*nodes_)[node_index].rank_by_rail.at(round.rail);
    };
    for (const auto& [a, b] : round.pairs) {
        if (a == own_node_index_ || b == own_node_index_) {
            const int partner_node_index = a == own_node_index_ ? b : a;
            return PairEndpoints{partner_node_index, get_rank(own_node_index_),
                                 a == b ? (*nodes_)[own_node_index_].spare_ranks.front()
                                        : get_rank(partner_node_index),
                                 a == own_node_index_};
        }
    }
    return std::nullopt;
}

void NetworkProbe::run_rounds(const std::vector<NetworkRound>& rounds) {
    for (const auto& round : rounds) {
        if (barrier_->is_past_deadline()) {
            return;
        }
        const auto endpoints = find_endpoints(round);
        save_checkpoint_(endpoints ? "a network round with " +
                                         (*nodes_)[endpoints->partner_node_index].host
                                   : "a network round in which it was idle");
        for (const auto& network_case : round.cases) {
            barrier_->synchronize_nodes(timeout_seconds_);
            if (barrier_->is_past_deadline()) {
                return;
            }
            if (endpoints &&
                !barrier_->get_lost_node_indices().contains(endpoints->partner_node_index) &&
                !stalled_ranks_.contains(endpoints->peer_rank)) {
                run_case(round, network_case, *endpoints);
            }
        }
    }
}

void NetworkProbe::open_gpus(const std::vector<NetworkRound>& rounds) {
    if (rounds.empty() || barrier_->is_past_deadline()) {
        return;
    }
    std::map<int, MessageFields> commands;
    const auto add_open_command = [&](int rank, const std::string& rail) {
        const auto gpus = find_gpus_near_port(run_->machine, rail);
        auto& command = commands[rank] = {"open_gpu", get_name(gpus.at(0)->vendor)};
        std::ranges::transform(gpus, std::back_inserter(command), &Gpu::bus_id);
    };
    for (const auto& round : rounds) {
        if (const auto endpoints = find_endpoints(round)) {
            add_open_command(endpoints->own_rank, round.rail);
            if (endpoints->partner_node_index == own_node_index_) {
                add_open_command(endpoints->peer_rank, round.rail);
            }
        }
    }
    save_checkpoint_("GPU driver initialization");
    barrier_->synchronize_nodes(timeout_seconds_);
    // Initializing a GPU driver takes longer than any case.
    const double open_timeout_seconds = 3 * timeout_seconds_;
    for (const auto& [rank, response] :
         node_ranks_->execute_commands(commands, open_timeout_seconds)) {
        auto result = make_host_pair_result(run_->host_name, run_->host_name);
        if (apply_response_status(result, response)) {
            gpu_id_by_rank_[rank] =
                std::ranges::find(run_->machine.gpus, response.at(1), &Gpu::bus_id)->id;
            continue;
        }
        // Two failures are expected and count as skipped: a GPU may refuse the additional context
        // of a spare rank, and the MPI helper cannot open a simulated GPU.
        const bool is_expected_failure =
            run_->is_simulated || rank != (*nodes_)[own_node_index_].measuring_rank;
        mark_unmeasured(result,
                        is_expected_failure && !result.is_stalled ? Status::skipped : result.status,
                        {result.reason.code, "cannot use GPU buffers: " + result.reason.message});
        run_->results.push_back(result);
    }
    barrier_->synchronize_nodes(open_timeout_seconds);
}

MessageFields NetworkProbe::execute_case(const NetworkRound& round, const NetworkCase& network_case,
                                         const PairEndpoints& endpoints) {
    const auto make_command = [&](int rank, int peer_rank, bool is_initiator) {
        return mpi::encode_measure_command(
            {.rank = rank,
             .peer_rank = peer_rank,
             .sequence_number = barrier_->get_sequence_number(),
             .kind = to_transfer_kind(network_case.traffic),
             .is_initiator = is_initiator != network_case.is_reversed,
             .memory_kind = to_memory_kind(round.buffers),
             .bytes = network_case.bytes,
             .sample_count = network_case.sample_count,
             .timeout_seconds = timeout_seconds_});
    };
    std::map<int, MessageFields> commands{
        {endpoints.own_rank,
         make_command(endpoints.own_rank, endpoints.peer_rank, endpoints.is_initiator)}};
    if (endpoints.partner_node_index == own_node_index_) {
        commands.emplace(endpoints.peer_rank,
                         make_command(endpoints.peer_rank, endpoints.own_rank, false));
    }
    return node_ranks_->execute_commands(commands, 1.4 * timeout_seconds_).at(endpoints.own_rank);
}

void NetworkProbe::run_case(const NetworkRound& round, const NetworkCase& network_case,
                            const PairEndpoints& endpoints) {
    const bool is_unidirectional = network_case.traffic == NetworkTraffic::one_way;
    const bool is_sender = !is_unidirectional || endpoints.is_initiator != network_case.is_reversed;
    const bool reads_counters =
        is_unidirectional && is_sender && endpoints.partner_node_index != own_node_index_;
    const auto counters_before = reads_counters ? read_tx_counters("/") : TxByteCounters{};
    const auto response = execute_case(round, network_case, endpoints);

    auto result = make_network_result(round, network_case, run_->host_name,
                                      (*nodes_)[endpoints.partner_node_index].host);
    if (!is_sender) {
        std::swap(result.source, result.destination);
    }
    if (!apply_response_status(result, response)) {
        if (result.status != Status::skipped) {
            stalled_ranks_.insert(endpoints.peer_rank);
        }
        run_->results.push_back(result);
    } else if (is_sender) {
        const auto timing = mpi::decode_measure_response(response);
        apply_transfer_timing(result, timing);
        if (reads_counters && result.value) {
            record_used_ports(result, timing.message_count, counters_before);
        }
        if (round.buffers != NetworkBuffers::pageable) {
            result.runtime_setting = "buffers on " + gpu_id_by_rank_[endpoints.own_rank];
        }
        store_best_result(result);
    }
}

/// Adds `result` to the run. If the case already has a result, keeps the higher value, because
/// competing traffic can only lower a bandwidth.
void NetworkProbe::store_best_result(const Result& result) {
    const auto make_key = [&](const Result& measurement) {
        auto key = make_case_key(run_->machine, measurement, KeyScope::fleet);
        // The executor lists the ports that were used, which may differ between measurements.
        key.executor = {};
        return key;
    };
    const auto result_key = make_key(result);
    const auto existing_result =
        std::ranges::find_if(run_->results, [&](const Result& other_result) {
            return other_result.value && result.value && make_key(other_result) == result_key;
        });
    if (existing_result == run_->results.end()) {
        run_->results.push_back(result);
    } else if (result.value > existing_result->value) {
        *existing_result = result;
    }
}

std::vector<NodePair> NetworkProbe::gather_slow_pairs() {
    const auto record = make_network_record(*run_);
    double max_rate = 0;
    for (const auto& measurement : record.measurements) {
        max_rate = measurement.series == NetworkSeries{} ? std::max(max_rate, measurement.value)
                                                         : max_rate;
    }
    MessageFields local_slow_pairs;
    for (const auto& measurement : record.measurements) {
        if (measurement.series == NetworkSeries{} && measurement.value < 0.75 * max_rate) {
            const auto partner_node =
                std::ranges::find(*nodes_, measurement.partner_host, &ClusterNode::host);
            local_slow_pairs.insert(
                local_slow_pairs.end(),
                {std::to_string(own_node_index_), std::to_string(partner_node - nodes_->begin())});
        }
    }
    const auto all_slow_pairs = barrier_->synchronize_nodes(timeout_seconds_, local_slow_pairs);
    std::vector<NodePair> slow_pairs;
    for (std::size_t i = 0; i + 1 < all_slow_pairs.size(); i += 2) {
        slow_pairs.emplace_back(std::stoi(all_slow_pairs[i]), std::stoi(all_slow_pairs[i + 1]));
    }
    return slow_pairs;
}

}  // namespace linkmeter
