#include <gmock/gmock.h>

#include "tests/backend/cpu/chiplet_machine.hpp"

namespace linkmeter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> summarize_results(const std::vector<Result>& results, Metric metric) {
    std::vector<std::string> lines;
    for (const auto& result : results) {
        if (result.metric == metric) {
            lines.push_back(fmt::format("{}>{} {} {} {}", result.source, result.destination,
                                        result.cpus, result.variant, format_size(result.bytes)));
        }
    }
    return lines;
}

TEST(HostMemoryPlan, QuickProfileMeasuresEachNumaNodeFromNearestCores) {
    auto machine = make_chiplet_machine(2);
    machine.numa_nodes.push_back({.id = "numa8", .kind = NumaKind::cxl, .package_id = "cpu1"});
    machine.numa_nodes.push_back({.id = "numa9", .kind = NumaKind::gpu});
    machine.numa_nodes.push_back({.id = "numa10", .kind = NumaKind::empty});
    const auto results = plan_host_memory_results(machine, {.profile = Profile::quick});
    EXPECT_EQ(results.size(), 9U);
    // 290 MiB is four times the total of two L3, eight L2 and eight L1 caches.
    EXPECT_THAT(summarize_results(results, Metric::read),
                ElementsAre("numa0>numa0 0-7 memory 290 MiB", "numa1>numa1 8-15 memory 290 MiB",
                            "numa8>numa1 8-15 memory 290 MiB"));
    EXPECT_EQ(summarize_results(results, Metric::write).back(), "numa1>numa8 8-15 memory 290 MiB");
    EXPECT_EQ(summarize_results(results, Metric::copy).back(), "numa8>numa8 8-15 memory 290 MiB");
}

TEST(HostMemoryPlan, StandardProfileCoversNumaNodePairsAndCoreRelations) {
    const auto results = plan_host_memory_results(make_chiplet_machine(4), {});
    EXPECT_EQ(summarize_results(results, Metric::copy).size(), 4U * 4 * 2);
    EXPECT_THAT(
        summarize_results(results, Metric::memory_latency),
        testing::IsSupersetOf({"numa0>numa0 0 L1 16 KiB", "numa0>numa0 0 L2 128 KiB",
                               "numa2>numa2 16 L3 4 MiB", "numa0>numa3 24 memory 290 MiB"}));
    EXPECT_THAT(summarize_results(results, Metric::core_latency),
                ElementsAre(HasSubstr("0-1 same_cache"), HasSubstr("0,4 other_cache"),
                            HasSubstr("0,8 other_numa"), HasSubstr("0,16 other_package")));
    EXPECT_EQ(summarize_results(plan_host_memory_results(make_chiplet_machine(4), {Profile::full}),
                                Metric::core_latency)
                  .size(),
              (8U * 3) + (8 * 7 / 2));
}

TEST(HostMemoryPlan, LabelsRequestedSizesByCacheLevel) {
    const Request request{.profile = Profile::quick, .sizes = {MiB, 64 * MiB, 256 * MiB, GiB}};
    auto machine = make_chiplet_machine(2);
    machine.numa_nodes.pop_back();
    EXPECT_THAT(summarize_results(plan_host_memory_results(machine, request), Metric::read),
                ElementsAre(HasSubstr("memory 1 GiB"), HasSubstr("mixed 256 MiB"),
                            HasSubstr("L3 64 MiB"), HasSubstr("L2 1 MiB")));
    machine.packages[0].caches.clear();
    EXPECT_EQ(plan_host_memory_results(machine, {Profile::quick}).front().bytes, GiB)
        << "caches unknown";
}

TEST(HostMemoryPlan, SkipsMemoryOutsideCpusetAsNotAllocated) {
    auto machine = make_chiplet_machine(2);
    machine.numa_nodes[1].is_allowed = false;
    const auto result = plan_host_memory_results(machine, {Profile::quick}).back();
    EXPECT_EQ(result.status, Status::skipped);
    EXPECT_EQ(result.reason.code, ReasonCode::not_allocated);
    EXPECT_EQ(result.reason.message, "numa1 is not allocated to the job");
}

TEST(HostMemoryPlan, SkipsAsNotAllocatedWhenCpusetHasNoCore) {
    auto machine = make_chiplet_machine(2);
    for (auto& numa_node : machine.numa_nodes) {
        numa_node.allowed_cores = {};
    }
    const auto results = plan_host_memory_results(machine, {});
    ASSERT_EQ(results.size(), 2U);
    for (const auto& result : results) {
        EXPECT_EQ(result.status, Status::skipped);
        EXPECT_EQ(result.reason.code, ReasonCode::not_allocated);
        EXPECT_EQ(result.reason.message, "no CPU core is allocated to the job");
    }
}

TEST(HostMemoryPlan, SkipsCoreLatencyAsNotAllocatedWhenCpusetHasOneCore) {
    auto machine = make_chiplet_machine(2);
    machine.numa_nodes[0].allowed_cores = make_cpu_range(0, 1);
    machine.numa_nodes[1].allowed_cores = {};
    const auto result = plan_host_memory_results(machine, {}).back();
    EXPECT_EQ(result.metric, Metric::core_latency);
    EXPECT_EQ(result.status, Status::skipped);
    EXPECT_EQ(result.reason.code, ReasonCode::not_allocated);
}

TEST(HostMemoryPlan, SkipsCoreLatencyAsUnsupportedOnSingleCoreHost) {
    const auto hardware_threads = make_cpu_range(0, 2);
    Machine machine;
    machine.packages.push_back({.id = "cpu0", .core_count = 1, .cpus = hardware_threads});
    machine.numa_nodes.push_back({.id = "numa0",
                                  .package_id = "cpu0",
                                  .cpus = hardware_threads,
                                  .allowed_cores = hardware_threads.take_first(1)});
    const auto result = plan_host_memory_results(machine, {}).back();
    EXPECT_EQ(result.metric, Metric::core_latency);
    EXPECT_EQ(result.status, Status::skipped);
    EXPECT_EQ(result.reason.code, ReasonCode::unsupported);
    EXPECT_EQ(result.reason.message, "requires 2 CPU cores, but the host has only 1");
}

}  // namespace
}  // namespace linkmeter
