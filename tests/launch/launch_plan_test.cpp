#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "launch/launch_plan.hpp"
#include "launch/node_discovery.hpp"
#include "reports/advice/advice_report.hpp"
#include "tests/sim/sim_platform.hpp"
#include "tests/support/sandbox.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Returns a machine with two sockets, each with four cores, two GPUs and a NIC. CPUs 8-15 are the
/// SMT siblings of CPUs 0-7.
Machine make_two_socket_machine(Vendor vendor = Vendor::nvidia) {
    Machine machine;
    for (int socket_index = 0; socket_index < 2; ++socket_index) {
        const auto numa_node_id = fmt::format("numa{}", socket_index);
        auto& package = machine.packages.emplace_back(Package{fmt::format("cpu{}", socket_index)});
        for (int core_index = 4 * socket_index; core_index < 4 * socket_index + 4; ++core_index) {
            package.cpus_by_core.push_back({{core_index, core_index + 8}});
        }
        machine.numa_nodes.push_back(
            {.id = numa_node_id,
             .package_id = package.id,
             .cpus = parse_cpu_set(socket_index == 0 ? "0-3,8-11" : "4-7,12-15")});
        for (const int gpu_index : {2 * socket_index, 2 * socket_index + 1}) {
            machine.gpus.push_back({.id = fmt::format("gpu{}", gpu_index),
                                    .bus_id = format_bus_id(0, 0x10 + gpu_index, 0, 0),
                                    .vendor = vendor,
                                    .numa_node_ids = {numa_node_id},
                                    .driver_name = vendor == Vendor::amd ? "amdgpu" : "nvidia",
                                    .uuid = fmt::format("GPU-{0}{0}{0}{0}abcd", gpu_index)});
        }
        machine.nics.push_back(
            {.id = fmt::format("nic{}", socket_index), .numa_node_ids = {numa_node_id}});
    }
    return machine;
}

class LaunchPlanTest : public testing::Test {
protected:
    /// Computes the binding as a rank with the environment `variables` would.
    RankBinding compute_binding(Environment variables) {
        variables.insert(environment.begin(), environment.end());
        const auto job =
            read_local_job(variables, parse_cpu_set(process_cpus), [&](const std::string&) {
                return LauncherProcess{parse_cpu_set(launcher_cpus), launcher_arguments};
            });
        const LaunchPlan plan(node_run, job, variables, options);
        auto binding = plan.get_binding(job.local_rank);
        warnings = join_strings(plan.get_warnings(binding), "; ");
        return binding;
    }

    static Environment make_open_mpi_environment(int rank, int rank_count) {
        return {{"OMPI_COMM_WORLD_LOCAL_RANK", std::to_string(rank)},
                {"OMPI_COMM_WORLD_LOCAL_SIZE", std::to_string(rank_count)}};
    }

    static Environment make_slurm_environment(int rank, int rank_count) {
        return {{"SLURM_LOCALID", std::to_string(rank)},
                {"SLURM_NODEID", "2"},
                {"SLURM_STEP_TASKS_PER_NODE", fmt::format("9(x2),{},7", rank_count)}};
    }

    std::string describe_binding(const Environment& variables) {
        const auto binding = compute_binding(variables);
        return fmt::format(
            "{} {} {}", binding.gpu != nullptr ? binding.gpu->id : "-", to_string(binding.cpus),
            binding.memory_numa_node != nullptr ? binding.memory_numa_node->id : "-");
    }

    std::vector<std::string> describe_all_bindings(int rank_count) {
        std::vector<std::string> rows(rank_count);
        for (int rank = 0; rank < rank_count; ++rank) {
            rows[rank] = describe_binding(make_open_mpi_environment(rank, rank_count));
        }
        return rows;
    }

    std::string format_variables(int rank, int rank_count) {
        return format_shell_assignments(
            compute_binding(make_open_mpi_environment(rank, rank_count)).variables);
    }

    linkmeter::Run node_run{.machine = make_two_socket_machine()};
    Environment environment;
    std::string process_cpus = "0-15";
    std::string launcher_cpus = "0-15";
    std::vector<std::string> launcher_arguments;
    LaunchOptions options;
    std::string warnings;
};

TEST_F(LaunchPlanTest, AssignsWholeCoresNearEachGpu) {
    EXPECT_THAT(describe_all_bindings(4),
                ElementsAre("gpu0 0-1,8-9 numa0", "gpu1 2-3,10-11 numa0", "gpu2 4-5,12-13 numa1",
                            "gpu3 6-7,14-15 numa1"));
    EXPECT_EQ(format_variables(2, 4), "CUDA_VISIBLE_DEVICES=2 CUDA_DEVICE_ORDER=PCI_BUS_ID");
    EXPECT_EQ(describe_binding({}), "gpu0 0-3,8-11 numa0");
}

TEST_F(LaunchPlanTest, BalancesGpusAndAvoidsSharedThreadsForAnyRankCount) {
    for (int rank_count = 1; rank_count <= 40; ++rank_count) {
        std::vector<int> ranks_per_gpu(4);
        std::vector<int> ranks_per_thread(16);
        for (int rank = 0; rank < rank_count; ++rank) {
            const auto binding = compute_binding(make_open_mpi_environment(rank, rank_count));
            ++ranks_per_gpu.at(binding.gpu - node_run.machine.gpus.data());
            EXPECT_FALSE(binding.cpus.empty());
            std::ranges::for_each(binding.cpus.ids, [&](int cpu) { ++ranks_per_thread.at(cpu); });
            ASSERT_EQ(binding.memory_numa_node != nullptr ? binding.memory_numa_node->id : "",
                      binding.gpu->numa_node_ids.front())
                << rank << " of " << rank_count;
        }
        EXPECT_LE(std::ranges::max(ranks_per_gpu) - std::ranges::min(ranks_per_gpu), 1)
            << rank_count;
        EXPECT_TRUE(rank_count > 16 || std::ranges::max(ranks_per_thread) == 1) << rank_count;
    }
}

TEST_F(LaunchPlanTest, CpusetLimitsCoresAndMemory) {
    process_cpus = launcher_cpus = "4-7";
    node_run.machine.numa_nodes[0].is_allowed = false;
    EXPECT_THAT(describe_all_bindings(2), ElementsAre("gpu2 4-5 numa1", "gpu3 6-7 numa1"));
    EXPECT_THAT(describe_all_bindings(4),
                ElementsAre("gpu2 5 numa1", "gpu3 7 numa1", "gpu0 4 numa1", "gpu1 6 numa1"));
    EXPECT_THAT(warnings, HasSubstr("rank 3 runs on a different socket than gpu1"));
}

TEST_F(LaunchPlanTest, DividesCoresOnNodeWithoutGpus) {
    node_run.machine.gpus.clear();
    EXPECT_THAT(describe_all_bindings(2), ElementsAre("- 0-3,8-11 numa0", "- 4-7,12-15 numa1"));
    EXPECT_EQ(describe_binding({}), "- 0-15 -");
    EXPECT_EQ(format_variables(0, 2), "");
}

TEST_F(LaunchPlanTest, OverridesOnlyDefaultLauncherBinding) {
    process_cpus = "1,9";
    EXPECT_EQ(describe_binding(make_open_mpi_environment(3, 4)), "gpu3 1,9 numa0");
    EXPECT_THAT(warnings, HasSubstr("launcher's CPU binding is kept"));
    environment = {{"OMPI_MCA_orte_bound_at_launch", "1"}};
    EXPECT_EQ(describe_binding(make_open_mpi_environment(3, 4)), "gpu3 6-7,14-15 numa1");
    environment["OMPI_MCA_rmaps_base_mapping_policy"] = "slot:PE=1";
    EXPECT_EQ(describe_binding(make_open_mpi_environment(3, 4)), "gpu3 1,9 numa0");

    environment = {{"PRTE_LAUNCHED", "1"}};
    launcher_arguments = {"prterun", "linkmeter", "exec", "--", "app", "--bind-to"};
    EXPECT_EQ(describe_binding(make_open_mpi_environment(3, 4)), "gpu3 6-7,14-15 numa1");
    launcher_arguments = {"prterun", "--bind-to", "core"};
    EXPECT_EQ(describe_binding(make_open_mpi_environment(3, 4)), "gpu3 1,9 numa0");
}

TEST_F(LaunchPlanTest, ParsesVariablesOfEachLauncher) {
    const std::string expected_binding = "gpu2 4-5,12-13 numa1";
    EXPECT_EQ(describe_binding(make_slurm_environment(2, 4)), expected_binding);
    EXPECT_EQ(describe_binding({{"PALS_LOCAL_RANKID", "2"}}), expected_binding);
    EXPECT_EQ(describe_binding({{"FLUX_TASK_LOCAL_ID", "2"}}), expected_binding);
    EXPECT_EQ(
        describe_binding({{"MV2_COMM_WORLD_LOCAL_RANK", "2"}, {"MV2_COMM_WORLD_LOCAL_SIZE", "4"}}),
        expected_binding);
    EXPECT_EQ(describe_binding({{"SLURM_LOCALID", "0"}, {"SLURM_TASKS_PER_NODE", "4"}}),
              describe_binding({}));
    environment = make_slurm_environment(0, 1);
    EXPECT_EQ(describe_binding({{"MPI_LOCALRANKID", "2"}, {"MPI_LOCALNRANKS", "4"}}),
              expected_binding);
    EXPECT_THAT([&] { describe_binding(make_open_mpi_environment(4, 4)); },
                ThrowsMessage<InputError>(HasSubstr("LOCAL_RANK is '4'")));
    EXPECT_THROW(describe_binding(make_open_mpi_environment(0, 1'000'000)), InputError);
    EXPECT_THROW(describe_binding({{"SLURM_STEP_TASKS_PER_NODE", "2(x"}}), InputError);
}

TEST_F(LaunchPlanTest, KeepsSlurmCpuMasksAndAssignsNearbyGpus) {
    environment = {{"SLURM_CPU_BIND_TYPE", "mask_cpu:"},
                   {"SLURM_CPU_BIND_LIST", "0x0303,0x3030,0x0C0C,0xC0C0"}};
    process_cpus = "4-5,12-13";
    EXPECT_EQ(describe_binding(make_slurm_environment(1, 4)), "gpu2 4-5,12-13 numa1");
    process_cpus = "2-3,10-11";
    EXPECT_EQ(describe_binding(make_slurm_environment(2, 4)), "gpu1 2-3,10-11 numa0");
    process_cpus = "3";
    EXPECT_EQ(describe_binding(make_slurm_environment(2, 4)), "gpu1 3 numa0");
}

TEST_F(LaunchPlanTest, KeepsGpusAllocatedExclusivelyToTask) {
    environment = {{"SLURM_GPUS_PER_TASK", "1"}, {"CUDA_VISIBLE_DEVICES", "0"}};
    for (const int gpu_index : {0, 1, 2}) {
        node_run.machine.gpus[gpu_index].state = GpuState::not_granted;
    }
    EXPECT_EQ(describe_binding(make_slurm_environment(0, 4)), "gpu3 6-7,14-15 numa1");

    node_run.machine = make_two_socket_machine();
    environment = {{"SLURM_TRES_PER_TASK", "cpu=4,gres/gpu:a100=2"},
                   {"CUDA_VISIBLE_DEVICES", "2,3"}};
    EXPECT_EQ(compute_binding(make_slurm_environment(1, 2)).variables.front().second, "2,3");
}

TEST_F(LaunchPlanTest, HonorsGpusPerTaskWhenAllGpusAreVisible) {
    environment = {{"SLURM_GPUS_PER_TASK", "2"}, {"CUDA_VISIBLE_DEVICES", "0,1,2,3"}};
    EXPECT_EQ(compute_binding(make_slurm_environment(0, 2)).variables.front().second, "0,1");
    EXPECT_EQ(compute_binding(make_slurm_environment(1, 2)).variables.front().second, "2,3");
    EXPECT_EQ(describe_binding(make_slurm_environment(1, 2)), "gpu2 4-7,12-15 numa1");
    options.keeps_all_gpus_visible = true;
    EXPECT_EQ(compute_binding(make_slurm_environment(1, 2)).variables.front().second, "2,3,0,1");
}

TEST_F(LaunchPlanTest, AssignsDisjointCoresToTasksOnOneGpu) {
    environment = {{"SLURM_GPUS_PER_TASK", "1"}, {"CUDA_VISIBLE_DEVICES", "0,1,2,3"}};
    options.gpu_selectors = {"gpu2"};
    EXPECT_EQ(describe_binding(make_slurm_environment(0, 4)), "gpu2 4,12 numa1");
    EXPECT_EQ(describe_binding(make_slurm_environment(1, 4)), "gpu2 5,13 numa1");

    options.gpu_selectors = {};
    node_run.machine.gpus[2].partitions = {{.name = "gi1"}, {.name = "gi2"}};
    environment["CUDA_VISIBLE_DEVICES"] = "MIG-aaaa";
    EXPECT_EQ(describe_binding(make_slurm_environment(0, 4)), "gpu2 4,12 numa1");
    environment["CUDA_VISIBLE_DEVICES"] = "MIG-bbbb";
    EXPECT_EQ(describe_binding(make_slurm_environment(1, 4)), "gpu2 5,13 numa1");

    node_run.machine.gpus[0].partitions = {{.name = "gi1"}};
    EXPECT_EQ(compute_binding(make_slurm_environment(0, 4)).gpu, nullptr);
    EXPECT_THAT(warnings, HasSubstr("cannot map MIG-bbbb to a physical GPU"));
}

TEST_F(LaunchPlanTest, ParsesVisibleDevicesLikeCuda) {
    environment = {{"CUDA_VISIBLE_DEVICES", "3,GPU-1111,7,0"}};
    EXPECT_THAT(describe_all_bindings(2),
                ElementsAre("gpu3 4-7,12-15 numa1", "gpu1 0-3,8-11 numa0"));
    EXPECT_THAT(format_variables(3, 4), HasSubstr("CUDA_VISIBLE_DEVICES=GPU-1111 "));
    options.keeps_all_gpus_visible = true;
    EXPECT_THAT(format_variables(1, 2), HasSubstr("CUDA_VISIBLE_DEVICES=GPU-1111,3 "));
    for (const char* empty_list : {"", "-1", "NoDevFiles"}) {
        environment = {{"CUDA_VISIBLE_DEVICES", empty_list}};
        EXPECT_EQ(format_variables(0, 1), "");
    }
}

TEST_F(LaunchPlanTest, OrdinalsCountOnlyGpusAllowedByCgroup) {
    node_run.machine.gpus[0].state = node_run.machine.gpus[1].state = GpuState::not_granted;
    environment = {{"CUDA_VISIBLE_DEVICES", "0,1"}};
    EXPECT_THAT(describe_all_bindings(2),
                ElementsAre("gpu2 4-5,12-13 numa1", "gpu3 6-7,14-15 numa1"));
    options.gpu_selectors = {"gpu3"};
    EXPECT_THAT(format_variables(0, 1), HasSubstr("CUDA_VISIBLE_DEVICES=1 "));
    options.gpu_selectors = {"gpu0"};
    EXPECT_THROW(format_variables(0, 1), InputError);
}

TEST_F(LaunchPlanTest, PreservesOrdinalsWithMixedGpuModels) {
    node_run.machine.gpus[2].vendor_device_id = "10de:2335";
    EXPECT_EQ(format_variables(1, 2), "CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID");
    environment = {{"CUDA_DEVICE_ORDER", "FASTEST_FIRST"}};
    EXPECT_EQ(format_variables(1, 2), "CUDA_VISIBLE_DEVICES=GPU-1111abcd");
    environment = {{"CUDA_VISIBLE_DEVICES", "0"}};
    EXPECT_EQ(format_variables(0, 1), "CUDA_VISIBLE_DEVICES=0");
    EXPECT_EQ(describe_binding({}), "- 0-15 -");
    EXPECT_THAT(warnings, HasSubstr("several GPU models"));
}

TEST_F(LaunchPlanTest, AssignsMigInstancesByUuid) {
    node_run.machine.gpus = {node_run.machine.gpus[0]};
    node_run.machine.gpus[0].partitions = {{.name = "gi1"}, {.name = "gi2"}};
    EXPECT_EQ(format_variables(0, 2), "");
    EXPECT_THAT(warnings, HasSubstr("must be selected by UUID"));
    auto saved_run = node_run;
    saved_run.machine.gpus[0].partitions = {{.uuid = "MIG-aaaa"}, {.uuid = "MIG-bbbb"}};
    ASSERT_TRUE(merge_saved_run(node_run, saved_run));
    EXPECT_EQ(format_variables(1, 2), "CUDA_VISIBLE_DEVICES=MIG-bbbb");
    EXPECT_FALSE(merge_saved_run(node_run, {.machine = make_two_socket_machine()}));
}

TEST_F(LaunchPlanTest, HipVisibleDevicesIndexIntoRocrVisibleDevices) {
    node_run.machine = make_two_socket_machine(Vendor::amd);
    environment = {{"ROCR_VISIBLE_DEVICES", "1,2,3"}, {"HIP_VISIBLE_DEVICES", "2,0"}};
    EXPECT_THAT(describe_all_bindings(2),
                ElementsAre("gpu3 4-7,12-15 numa1", "gpu1 0-3,8-11 numa0"));
    EXPECT_EQ(format_variables(0, 2), "ROCR_VISIBLE_DEVICES=3 HIP_VISIBLE_DEVICES=0");
    environment["HIP_VISIBLE_DEVICES"] = "0,1,2";
    EXPECT_THAT(describe_all_bindings(3),
                ElementsAre(HasSubstr("gpu1"), HasSubstr("gpu2"), HasSubstr("gpu3")));
    environment["HIP_VISIBLE_DEVICES"] = "GPU-2222abcd,GPU-0000abcd";
    EXPECT_EQ(format_variables(1, 2), "ROCR_VISIBLE_DEVICES=GPU-2222abcd HIP_VISIBLE_DEVICES=0");
    environment = {{"CUDA_VISIBLE_DEVICES", "2,3"}};
    EXPECT_EQ(format_variables(1, 2), "ROCR_VISIBLE_DEVICES=3 CUDA_VISIBLE_DEVICES=0");
}

TEST_F(LaunchPlanTest, SelectsFastActivePortsAndKeepsUserVariables) {
    auto& nics = node_run.machine.nics;
    nics[0].ports = {{"mlx5_0:1", "active", 400}};
    nics[1].ports = {{"mlx5_1:1", "active", 400}, {"mlx5_2:1", "down", 10}};
    nics.push_back(
        {.id = "nic2", .numa_node_ids = {"numa1"}, .ports = {{"mlx5_3:1", "active", 25}}});
    EXPECT_THAT(format_variables(3, 4),
                testing::EndsWith("UCX_NET_DEVICES=mlx5_1:1 NCCL_IB_HCA='=mlx5_1:1'"));
    nics[1].ports[0].state = "down";
    environment = {{"NCCL_IB_HCA", "mlx5"}};
    EXPECT_THAT(format_variables(3, 4), testing::EndsWith("UCX_NET_DEVICES=mlx5_0:1"));
}

TEST_F(LaunchPlanTest, ReadsOrdinalsPartitionsAndUuidsFromDriverFiles) {
    const Sandbox root;
    // KFD nodes: a CPU, two partitions of gpu2, a GPU that the cgroup denies, and gpu0.
    int kfd_node_index = 0;
    for (const int location_id : {0, 0x1200, 0x1201, -1, 0x1000}) {
        root.write_file(
            fmt::format("sys/class/kfd/kfd/topology/nodes/{}/properties", kfd_node_index++),
            location_id < 0
                ? ""
                : fmt::format("simd_count {0}\nlocation_id {0}\ndomain 0\nunique_id {0}\n",
                              location_id));
    }
    node_run.machine = make_two_socket_machine(Vendor::amd);
    node_run.machine.nics[0].ports = {{"mlx5_0:1", "active", 400}};
    add_driver_attributes(node_run.machine, root.get_path());
    EXPECT_THAT(describe_all_bindings(3),
                ElementsAre("gpu2 4-5,12-13 numa1", "gpu2 6-7,14-15 numa1", "gpu0 0-3,8-11 numa0"));
    EXPECT_EQ(format_variables(2, 3), "ROCR_VISIBLE_DEVICES=2");
    EXPECT_EQ(node_run.machine.gpus[0].uuid, "GPU-0000000000001000");

    root.write_file("proc/driver/nvidia/gpus/0000:11:00.0/information",
                    "Model: \t\t H200\nGPU UUID: \t GPU-e643dba0-b454\nDevice Minor: \t 5\n");
    root.write_file("proc/driver/nvidia/capabilities/gpu5/mig/gi1/access", "");
    node_run.machine = make_two_socket_machine();
    add_driver_attributes(node_run.machine, root.get_path());
    EXPECT_EQ(node_run.machine.gpus[1].uuid, "GPU-e643dba0-b454");
    EXPECT_EQ(node_run.machine.gpus[1].partitions.size(), 1U);
}

TEST(NodeDiscovery, LoadsNoDriverAndTimesOutOnHang) {
    sim::SimPlatform platform(sim::make_node("summit", {"hang-driver"}));
    EXPECT_EQ(
        read_node_in_subprocess([&] { return discover_node(platform); }, 30).machine.gpus.size(),
        6U);
    const auto block_thread = [] {
        pause();
        return linkmeter::Run{};
    };
    EXPECT_THAT([&] { read_node_in_subprocess(block_thread, 0.05); },
                ThrowsMessage<std::runtime_error>(HasSubstr("timed out after 0.05 s")));
}

}  // namespace
}  // namespace linkmeter
