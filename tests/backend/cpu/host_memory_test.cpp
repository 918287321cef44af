#include <gmock/gmock.h>

#include "measure/measurement_context.hpp"
#include "probes/probe_table.hpp"
#include "tests/backend/cpu/faulty_host.hpp"
#include "tests/backend/cpu/local_host.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;

/// The local host, described with caches small enough for a 16 MiB working set.
class HostMemoryRun : public testing::Test, public LocalHost {
public:
    HostMemoryRun() {
        machine.packages = {{.id = "cpu0",
                             .cpus = numa_node.cpus,
                             .caches = {{1, 16 * KiB, 2}, {2, 3900 * KiB, 1}}}};
        machine.numa_nodes = {numa_node};
    }

    std::vector<Result> measure_host_memory(Cpu& cpu_backend, const Request& request) {
        MeasurementContext context(machine, limited_placement, cpu_backend, [] {});
        std::vector<Result> results;
        for (auto& planned_case : plan_host_memory(machine, request)) {
            try {
                if (planned_case.measure_results) {
                    planned_case.measure_results(context, planned_case.results);
                }
            } catch (const Unavailable& error) {
                mark_unmeasured(planned_case.results.at(0), Status::skipped, to_reason(error));
            } catch (const std::runtime_error& error) {
                mark_unmeasured(planned_case.results.at(0), Status::failed, to_reason(error));
            }
            results.push_back(planned_case.results.at(0));
            final_allocation_count = limited_placement.live_allocation_count;
        }
        return results;
    }

    Machine machine;
    LimitedPlacement limited_placement{*placement};
    FaultyCpu faulty_cpu{*cpu};
    int final_allocation_count = 0;
};

TEST_F(HostMemoryRun, MeasuresAndVerifiesOnLocalHost) {
    for (const auto& result : measure_host_memory(*cpu, {})) {
        if (result.metric != Metric::core_latency || numa_node.allowed_cores.size() > 1) {
            EXPECT_EQ(result.status, Status::measured)
                << describe_case(result) << ": " << result.reason.message;
            EXPECT_TRUE(result.is_verified);
            EXPECT_EQ(result.page_placement, "confirmed");
        }
    }
}

TEST_F(HostMemoryRun, CountsBytesCorrectlyAndReleasesItsSingleBuffer) {
    machine.numa_nodes[0].allowed_cores = numa_node.cpus.take_first(1);
    const auto results = measure_host_memory(faulty_cpu, {});
    EXPECT_EQ(results.at(0).bytes, 16 * MiB) << "half of the available memory";
    // A sample takes 10 ms, in which it reads 16 MiB, writes 16 MiB, or (for a copy) does both.
    EXPECT_NEAR(*results.at(0).value, 1.6777, 1e-4);
    EXPECT_NEAR(*results.at(1).value, 1.6777, 1e-4);
    EXPECT_NEAR(*results.at(2).value, 3.3554, 1e-4);
    EXPECT_EQ(faulty_cpu.eviction_count, results.at(3).sample_count)
        << "memory latency flushes before every traversal";
    EXPECT_EQ(results.back().reason.message,
              "requires 2 CPU cores, but only 1 is allocated to the job");
    EXPECT_EQ(limited_placement.allocation_count, 1);
    EXPECT_EQ(final_allocation_count, 0);
}

TEST_F(HostMemoryRun, SlicesCoverUnalignedWorkingSet) {
    limited_placement.available_byte_count = GiB;
    machine.numa_nodes[0].allowed_cores = numa_node.cpus.take_first(1);
    const auto results =
        measure_host_memory(faulty_cpu, {.profile = Profile::quick, .sizes = {70'000'003}});
    EXPECT_NEAR(*results.at(0).value, 7.0 / 3, 1e-3) << "three slices";
    EXPECT_NEAR(*results.at(2).value, 7.0 / 2, 1e-3) << "two slices of half, counted twice";
}

TEST_F(HostMemoryRun, SkipsWhenMinimumWorkingSetDoesNotFit) {
    limited_placement.available_byte_count = 30 * MiB;
    const auto results = measure_host_memory(*cpu, {Profile::quick});
    ASSERT_EQ(results.size(), 3U);
    for (const auto& result : results) {
        EXPECT_EQ(result.status, Status::skipped);
        EXPECT_EQ(result.reason.code, ReasonCode::insufficient_memory);
        EXPECT_THAT(result.reason.message,
                    HasSubstr("at least 16 MiB, more than half of the 30 MiB"));
    }
    EXPECT_EQ(limited_placement.allocation_count, 0);
}

TEST_F(HostMemoryRun, SkipsUnallocatedNumaNodeAndTooSmallSize) {
    EXPECT_THAT(measure_host_memory(*cpu, {.sizes = {1}}).at(0).reason.message,
                HasSubstr("2 cache lines"));
    machine.numa_nodes[0].is_allowed = false;
    EXPECT_THAT(measure_host_memory(*cpu, {Profile::quick}).at(0).reason.message,
                HasSubstr("not allocated"));
}

TEST_F(HostMemoryRun, FailsCaseOnSingleLostWord) {
    faulty_cpu.faulty_store_mode = StoreMode::streaming;
    EXPECT_THAT(measure_host_memory(faulty_cpu, {Profile::quick}).at(0).reason.message,
                HasSubstr("data mismatch"));
    // Cached stores are not used to initialize data, so the reads still pass.
    faulty_cpu.faulty_store_mode = StoreMode::cached;
    for (const auto& result : measure_host_memory(faulty_cpu, {})) {
        if (result.status != Status::skipped) {
            EXPECT_EQ(result.status,
                      result.metric == Metric::read ? Status::measured : Status::failed)
                << describe_case(result);
            EXPECT_EQ(result.reason.code,
                      result.metric == Metric::read ? ReasonCode::none : ReasonCode::data_mismatch)
                << describe_case(result);
        }
    }
}

TEST_F(HostMemoryRun, DoesNotConfirmPlacementOfUnboundThreads) {
    faulty_cpu.can_bind_threads = false;
    const auto results = measure_host_memory(faulty_cpu, {});
    EXPECT_EQ(results.front().page_placement, "threads not bound");
    EXPECT_EQ(results.back().metric, Metric::core_latency);
    EXPECT_EQ(results.back().status, Status::skipped);
}

}  // namespace
}  // namespace linkmeter
