#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>
#include <set>

#include "cluster/launcher.hpp"
#include "cluster/network_plan.hpp"
#include "cluster/network_results.hpp"
#include "cluster/nic_ports.hpp"
#include "cluster/node_barrier.hpp"
#include "mpi/message_buffer.hpp"
#include "tests/sim/sim_platform.hpp"
#include "tests/support/sandbox.hpp"

namespace linkmeter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Returns each node's partners. Expects that no node occurs twice in a round and no pair repeats.
std::vector<std::set<int>> collect_partners(const std::vector<PairRound>& rounds, int node_count) {
    std::vector<std::set<int>> partners(node_count);
    for (const auto& round : rounds) {
        std::set<int> paired_nodes;
        for (const auto& [a, b] : round) {
            EXPECT_TRUE(paired_nodes.insert(a).second && paired_nodes.insert(b).second)
                << a << " " << b;
            EXPECT_TRUE(partners.at(a).insert(b).second && partners.at(b).insert(a).second);
        }
    }
    return partners;
}

TEST(PairSchedule, SmallJobCoversAllPairsInMinimumRounds) {
    EXPECT_TRUE(schedule_pair_rounds(1, get_default_partner_count(1)).empty());
    for (int node_count = 2; node_count <= 16; ++node_count) {
        const auto rounds = schedule_pair_rounds(node_count, get_default_partner_count(node_count));
        EXPECT_EQ(rounds.size(), node_count % 2 == 0 ? node_count - 1 : node_count);
        for (const auto& node_partners : collect_partners(rounds, node_count)) {
            EXPECT_EQ(node_partners.size(), node_count - 1);
        }
    }
}

TEST(PairSchedule, LargeJobUsesEightRoundsWithDistantPartners) {
    for (const int node_count : {17, 18, 500, 501, 10'000}) {
        const auto rounds = schedule_pair_rounds(node_count, get_default_partner_count(node_count));
        EXPECT_EQ(rounds.size(), 8);
        const auto partners = collect_partners(rounds, node_count);
        for (int node_index = 0; node_index < node_count - 1; ++node_index) {
            EXPECT_GE(partners[node_index].size(), node_count % 2 == 0 ? 8 : 7);
            EXPECT_GT(*partners[node_index].rbegin() - *partners[node_index].begin(),
                      node_count / 2);
        }
    }
}

TEST(PairSchedule, BisectionPairsFirstHalfWithSecondHalf) {
    EXPECT_EQ(schedule_bisection_round(4), (PairRound{{0, 2}, {1, 3}}));
    EXPECT_EQ(schedule_bisection_round(5), (PairRound{{0, 3}, {1, 4}}));
}

TEST(PairSchedule, PacksPairsIntoLimitedRounds) {
    EXPECT_THAT(pack_pairs_into_rounds({{0, 1}, {2, 1}, {3, 1}, {4, 5}}, 2),
                ElementsAre(PairRound{{0, 1}, {4, 5}}, PairRound{{2, 1}}));
    EXPECT_TRUE(pack_pairs_into_rounds({}, 3).empty());
}

RankTable make_rank_table(const std::vector<RankInfo>& rank_infos,
                          const char* gpu_aware_flag = "1") {
    MessageFields response{"ok", "1"};
    for (const auto& rank_info : rank_infos) {
        response.insert(response.end(), {gpu_aware_flag, serialize_rank_info(rank_info)});
    }
    return parse_rank_table(response);
}

TEST(RankTable, HasOneMeasuringRankForEachHost) {
    const auto rank_table = make_rank_table(
        {{"b", false, false, "mlx5_1:1"}, {"a", true}, {"b", true}, {"a", true}, {"c"}});
    ASSERT_EQ(rank_table.nodes.size(), 2);
    EXPECT_EQ(rank_table.own_node_index, 0);
    EXPECT_THAT(rank_table.nodes[0].spare_ranks, ElementsAre(3));
    EXPECT_EQ(rank_table.nodes[1].measuring_rank, 2);
    EXPECT_EQ(rank_table.nodes[1].rank_by_rail.at("mlx5_1:1"), 0);
    EXPECT_THAT(rank_table.hosts, ElementsAre("a", "b", "c"));
}

TEST(NetworkPlan, PairsOnlyNodesThatHaveTheRailOrGpu) {
    const std::vector<RankInfo> rank_infos{{"a", true, true},       {"b", true, false},
                                           {"c", true, true},       {"b", false, false, "r"},
                                           {"c", false, true, "r"}, {"a", false, true, "lone"}};
    const auto rounds = plan_additional_rounds(make_rank_table(rank_infos).nodes, {});
    ASSERT_EQ(rounds.size(), 2);
    EXPECT_EQ(rounds[0].rail, "r");
    EXPECT_EQ(rounds[0].pairs, (PairRound{{1, 2}}));
    EXPECT_EQ(rounds[1].buffers, NetworkBuffers::device);
    EXPECT_EQ(rounds[1].pairs, (PairRound{{0, 2}}));
    EXPECT_EQ(plan_additional_rounds(make_rank_table(rank_infos, "0").nodes, {}).back().buffers,
              NetworkBuffers::staged);
}

/// Returns the queued messages, and then times out.
struct ScriptedTransport final : MessageTransport {
    void send_message(Channel, const MessageFields&, const std::vector<int>& ranks) override {
        destination_ranks.push_back(ranks);
    }
    std::optional<RankMessage> receive_message(Channel channel, Deadline) override {
        auto& queue = queues[channel];
        if (queue.empty()) {
            return std::nullopt;
        }
        auto message = queue.front();
        queue.pop_front();
        return message;
    }

    std::map<Channel, std::deque<RankMessage>> queues;
    std::vector<std::vector<int>> destination_ranks;
};

TEST(NodeBarrier, SecondNodeBecomesCoordinatorAndMarksAbsentNodesLost) {
    ScriptedTransport transport;
    transport.queues[Channel::barrier_arrival] = {{20, {"1", "note"}}, {30, {"0", "stale"}}};
    NodeBarrier barrier(transport, {0, 10, 20, 30}, 1, make_deadline(1000));
    EXPECT_THAT(barrier.synchronize_nodes(1, {"own"}), ElementsAre("own", "note"));
    EXPECT_THAT(barrier.get_lost_node_indices(), ElementsAre(0, 3));
    EXPECT_THAT(transport.destination_ranks, ElementsAre(ElementsAre(0), ElementsAre(20, 30)));
    EXPECT_FALSE(barrier.is_past_deadline());
}

TEST(NodeBarrier, IsolatedNodeThrowsConnectionLost) {
    for (const int own_node_index : {0, 1, 5}) {
        ScriptedTransport transport;
        EXPECT_THROW(
            NodeBarrier(transport, {0, 1, 2, 3, 4, 5}, own_node_index, {}).synchronize_nodes(1),
            ConnectionLostError);
    }
}

TEST(NodeBarrier, AdoptsCoordinatorState) {
    ScriptedTransport transport;
    transport.queues[Channel::barrier_release] = {{0, {"1", "1", mpi::pack_fields({"2"}), ""}},
                                                  {0, {"2", "0", mpi::pack_fields({"1"}), ""}}};
    NodeBarrier barrier(transport, {0, 1, 2}, 1, make_deadline(1000));
    barrier.synchronize_nodes(1);
    EXPECT_TRUE(barrier.is_past_deadline());
    EXPECT_THAT(barrier.get_lost_node_indices(), ElementsAre(2));
    EXPECT_THROW(barrier.synchronize_nodes(1), ConnectionLostError);
}

TEST(MpiProtocol, FieldsRoundTripArbitraryBytes) {
    const MessageFields fields{"", "3:a", std::string("\0\n", 2)};
    EXPECT_EQ(mpi::unpack_fields(mpi::pack_fields(fields)), fields);
    EXPECT_THAT(mpi::unpack_fields("2:ok5:hel"), ElementsAre("ok"));
}

TEST(MpiProtocol, MeasureCommandAndResponseRoundTrip) {
    const mpi::TransferCase transfer_case{
        1, 2, 3, mpi::TransferKind::duplex, true, MemoryKind::staged, 4096, 9, 0.5};
    EXPECT_EQ(mpi::decode_measure_command(mpi::encode_measure_command(transfer_case)),
              transfer_case);
    const mpi::TransferTiming timing{{1.5e-7, 0.25}, 12, true};
    EXPECT_EQ(mpi::decode_measure_response(mpi::encode_measure_response(timing)), timing);
}

TEST(MpiProtocol, FailuresReachResultWithReasonCode) {
    const Reason reason{ReasonCode::insufficient_memory, "allocation failed"};
    Result result;
    EXPECT_FALSE(apply_response_status(result, mpi::encode_failure({Status::skipped, reason})));
    EXPECT_EQ(result.reason, reason);
    apply_transfer_timing(result, {.sample_seconds = {1}, .is_verified = false});
    EXPECT_EQ(result.status, Status::failed);
    EXPECT_EQ(result.reason.code, ReasonCode::data_mismatch);
}

TEST(MessageBuffer, DetectsBitFlipAndStalePattern) {
    const mpi::MessageBuffer buffer(4096, nullptr, false);
    buffer.fill_with_pattern(4096, {7});
    EXPECT_TRUE(buffer.matches_pattern(4096, {7}));
    EXPECT_FALSE(buffer.matches_pattern(4096, {8}));
    *buffer.get_pointer(4095) ^= std::byte{1};
    EXPECT_FALSE(buffer.matches_pattern(4096, {7}));
}

TEST(Launcher, RejectsOnlyKnownIncompatibleLibraries) {
    const auto is_rejected = [](const Environment& environment, const char* library_version) {
        return is_launcher_incompatible(read_launch_info(environment), environment,
                                        library_version);
    };
    const Environment open_mpi_environment{{"OMPI_COMM_WORLD_SIZE", "4"},
                                           {"SLURM_STEP_NUM_TASKS", "1"}};
    const Environment hydra_environment{{"MPI_LOCALNRANKS", "1"}, {"PMI_SIZE", "4"}};
    EXPECT_EQ(read_launch_info(open_mpi_environment).rank_count, 4);
    EXPECT_TRUE(is_rejected(hydra_environment, "Open MPI v4.1.4, package"));
    EXPECT_TRUE(is_rejected(open_mpi_environment, "MPICH Version:\t4.0.2\n"));
    EXPECT_FALSE(
        is_rejected(open_mpi_environment, "MPICH Version: 4.2\nMPICH configure: --with-pmix=/usr"));
    EXPECT_FALSE(is_rejected(hydra_environment, "Intel(R) MPI Library 2021"));
    EXPECT_EQ(get_mpi_library_name("MPICH Version:\t4.0.2\nMore"), "MPICH Version: 4.0.2");
}

TEST(Launcher, WidensAffinityOnlyToJobCpus) {
    const CpuSet all_cpus = parse_cpu_set("0-7");
    const LocalJob slurm_job{.launcher_name = "Slurm", .allowed_cpus_by_rank = {{{2}}, {{3}}}};
    EXPECT_EQ(to_string(get_job_cpus(slurm_job, {{"SLURM_CPUS_ON_NODE", "2"}}, all_cpus)), "2-3");
    EXPECT_EQ(get_job_cpus(slurm_job, {{"SLURM_CPUS_ON_NODE", "8"}}, all_cpus), all_cpus);
    const LocalJob mpirun_job{.launcher_name = "MPICH",
                              .allowed_cpus_by_rank = {{{0}}},
                              .job_cpus = parse_cpu_set("0-3")};
    EXPECT_EQ(to_string(get_job_cpus(mpirun_job, {}, all_cpus)), "0-3");
}

TEST(NicPorts, FindsUsedPortsFromTxCounters) {
    const Sandbox root;
    const auto write_and_read_counters = [&](int infiniband_word_count, int ethernet_bytes) {
        root.write_file("sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data",
                        fmt::format("{}\n", infiniband_word_count));
        root.write_file("sys/class/net/eth0/statistics/tx_bytes",
                        fmt::format("{}\n", ethernet_bytes));
        return read_tx_counters(root.get_path());
    };
    const auto counters_before = write_and_read_counters(5, 7);
    const auto counters_after = write_and_read_counters(250'005, 9000);
    EXPECT_EQ(counters_after.at("mlx5_0:1"), 1'000'020);
    EXPECT_THAT(find_used_ports(1'000'000, counters_before, counters_after),
                ElementsAre("mlx5_0:1"));
}

TEST(NicPorts, FindsNearestGpuAndGpuDirectDriver) {
    auto machine = sim::make_node("dgx-h100").inventory;
    EXPECT_EQ(resolve_rails(machine, {"all"}).size(), 8);
    EXPECT_EQ(find_gpus_near_port(machine, "mlx5_5:1").front()->id, "gpu5");
    machine.gpus[5].process_description = "a job";
    EXPECT_EQ(find_gpus_near_port(machine, "mlx5_5:1").size(), 7);

    const Sandbox root;
    root.write_file("proc/driver/nvidia/version",
                    "NVRM version: NVIDIA UNIX Open Kernel Module for");
    root.write_file("proc/sys/kernel/osrelease", "5.4.0-generic");
    EXPECT_EQ(detect_gpudirect_driver(machine, root.get_path()), no_gpudirect_driver);
    root.write_file("proc/sys/kernel/osrelease", "6.1.0");
    EXPECT_EQ(detect_gpudirect_driver(machine, root.get_path()), "dma-buf");
    root.write_file("sys/module/nvidia_peermem/version", "580");
    EXPECT_EQ(detect_gpudirect_driver(machine, root.get_path()), "nvidia-peermem");
    EXPECT_EQ(detect_gpudirect_driver({}, root.get_path()), "");
}

TEST(ClusterCommand, ReportsUsageErrorsBeforeMeasuring) {
    const Sandbox sandbox;
    for (const auto& [arguments, expected_message] :
         {std::pair{"cluster --helper none", "make install PART=mpi"},
          {"cluster --helper /bin/true", "cannot use /bin/true: the MPI helper exited with code 0"},
          {"cluster --partners 0", "expected an integer of at least 1"},
          {"cluster --size 2GiB", "linkmeter's limit of 1 GiB"},
          {"cluster -o %h.html", "must end in .json"},
          {"run --probe network", "mpirun linkmeter cluster"}}) {
        const auto shell_result = sandbox.run_shell(std::string("linkmeter ") + arguments);
        EXPECT_EQ(shell_result.exit_code, 3) << arguments;
        EXPECT_THAT(shell_result.standard_error, HasSubstr(expected_message));
    }
    EXPECT_TRUE(std::filesystem::is_empty(sandbox.get_path()));
}

}  // namespace
}  // namespace linkmeter
