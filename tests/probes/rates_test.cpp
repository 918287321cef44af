#include "analysis/advice/transfer_strategies.hpp"
#include "analysis/query/path_limits.hpp"
#include "analysis/query/placement_effect.hpp"
#include "analysis/rules/evaluate_run.hpp"
#include "reports/formats/text.hpp"
#include "reports/node/run_report.hpp"
#include "tests/support/in_process_node.hpp"
#include "tests/support/simulated_run.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;

const Request quick_rate_request{Profile::quick};

Request make_probe_request(const std::string& probe, Profile profile = Profile::standard) {
    return {profile, {probe}};
}

Request make_transfer_request(const std::string& transfer_argument) {
    return {.transfer_arguments = {transfer_argument}};
}

std::string render_run_report(const Run& run) {
    return to_text(build_run_report(run, evaluate_run(run, {})), false);
}

void expect_line_width_limit(const std::string& report) {
    for (auto line : split_string(report, "\n")) {
        std::erase(line, '\xC2');  // µ is one column
        EXPECT_LE(line.size(), 100U) << line;
    }
}

class EveryNode : public testing::TestWithParam<std::string> {};

TEST_P(EveryNode, NoisyRatesAreWithinTwoPercentAndReportFitsLineWidth) {
    const auto node_spec = sim::make_node(GetParam());
    // All-to-all on 16 GPUs takes seconds to simulate and is tested separately.
    const auto run = run_simulated_node(
        node_spec, GetParam() == "dgx2"
                       ? Request{Profile::quick, {"host_device", "peer", "affinity"}}
                       : Request{});
    sim::Interconnect interconnect(node_spec);
    const PathLimits limits(run.machine);
    int compared_count = 0;
    for (const auto& result : run.results) {
        ASSERT_THAT(result.status, testing::AnyOf(Status::measured, Status::skipped))
            << describe_case(result) << result.reason.message;
        EXPECT_NE(result.value.has_value(), !result.reason.message.empty())
            << describe_case(result);
        EXPECT_EQ(result.value.has_value(), result.reason.code == ReasonCode::none)
            << describe_case(result);
        const auto engine = parse_enum<Engine>(result.method.get_view());
        if (result.value && result.unit == Unit::gigabytes_per_second) {
            EXPECT_TRUE(result.is_verified) << describe_case(result);
            EXPECT_LE(*result.value, limits.get_limit(result).theoretical_peak.value_or(1e9))
                << describe_case(result);
        }
        if (result.value && engine && result.metric == Metric::copy &&
            result.traffic_pattern == TrafficPattern::single &&
            result.source != result.destination && result.bytes >= 64 * MiB &&
            result.memory != MemoryKind::staged && result.memory != MemoryKind::pageable) {
            const double expected_rate =
                interconnect.get_path_demand(result.source, result.destination, *engine)
                    .get_uncontended_bandwidth();
            // Compare only copies that take over 150 µs; shorter ones do not reach the route's
            // rate.
            if (static_cast<double>(result.bytes) / expected_rate > 150e3) {
                EXPECT_NEAR(*result.value, expected_rate, 0.02 * expected_rate)
                    << describe_case(result);
                ++compared_count;
            }
        }
    }
    EXPECT_GE(compared_count, 6);
    const auto report = render_run_report(run);
    EXPECT_THAT(report, HasSubstr("simulated"));
    expect_line_width_limit(report);
}

INSTANTIATE_TEST_SUITE_P(Simulated, EveryNode, testing::ValuesIn(sim::list_node_names()),
                         [](const auto& test) {
                             return join_strings(split_string(test.param, "-"), "_");
                         });

TEST(Rates, FrontierCopyEngineIsSlowerThanKernel) {
    const auto run = run_simulated_node(make_noiseless_node("frontier"), quick_rate_request,
                                        {"gpu0", "gpu1", "gpu2", "gpu6"});
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> gpu1 copy_engine", "copy"}),
                has_values_near(50.9));
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> gpu1 kernel", "copy"}),
                has_values_near(152.1));
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> gpu6 kernel", "copy"}),
                has_values_near(77.2));
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> gpu2 kernel", "copy"}),
                has_values_near(38.8));
    EXPECT_THAT(select_matching_results(run, {"numa3 -> gpu0 copy_engine pinned copy"}),
                has_values_near(28.3));
}

TEST(Rates, BidirectionalRatesMatchLinkCapacity) {
    const auto run =
        run_simulated_node(make_noiseless_node("dgx-h100"), quick_rate_request, {"gpu0", "gpu5"});
    EXPECT_THAT(select_matching_results(run, {"host_device", "copy_engine pinned duplex"}),
                has_values_near(51));
    EXPECT_THAT(select_matching_results(run, {"host_device", "kernel pinned duplex"}),
                has_values_near(42));
    EXPECT_THAT(select_matching_results(run, {"peer", "copy_engine device duplex"}),
                has_values_near(392));
}

TEST(Rates, GpuBandwidthAndLatencyMatchSimulatedHardware) {
    const auto run = run_simulated_node(make_noiseless_node("dgx-h100"),
                                        {Profile::standard, {"gpu", "host_device"}}, {"gpu0"});
    EXPECT_THAT(select_matching_results(run, {"gpu gpu0", "read"}), has_values_near(0.955 * 3352));
    EXPECT_THAT(select_matching_results(run, {"gpu gpu0", "write"}), has_values_near(0.975 * 3352));
    EXPECT_THAT(select_matching_results(run, {"gpu gpu0", "copy 2 GiB"}),
                has_values_near(0.885 * 3352));
    EXPECT_THAT(select_matching_results(run, {"gpu gpu0", "fp64"}), has_values_near(0.99 * 33454));
    EXPECT_THAT(select_matching_results(run, {"L2 memory_latency"}), has_values_near(150));
    EXPECT_THAT(select_matching_results(run, {"device memory_latency"}), has_values_near(340));
    EXPECT_THAT(select_matching_results(run, {"pinned memory_latency"}), has_values_near(1200));
    EXPECT_THAT(select_matching_results(run, {"copy_latency"}), has_values_near(1500));
    // Half of the peak is reached at latency times bandwidth: 1.5 µs at 55.4 GB/s is 81 KiB.
    EXPECT_THAT(render_run_report(run), testing::ContainsRegex("half of best at +8[12] KiB"));
}

TEST(Contention, GpusShareSwitchUplinkAndSocketLink) {
    const auto run =
        run_simulated_node(make_noiseless_node("pcie-8"), make_probe_request("affinity"));
    const auto select_h2d_results = [&](const char* distance) {
        return filter_results(select_matching_results(run, {"all_gpus", distance}),
                              is_destination_gpu);
    };
    EXPECT_THAT(select_h2d_results("near"), has_values_near(24.7 / 2));
    EXPECT_THAT(select_h2d_results("far"), has_values_near(36.0 / 4));
    EXPECT_EQ(
        PathLimits(run.machine).get_aggregate_limit(select_h2d_results("near")).theoretical_peak,
        4 * 31.5);
    EXPECT_THAT(render_run_report(run), HasSubstr("NUMA placement does not affect any GPU"));
}

TEST(Contention, FourDgx2GpusShareOneUplink) {
    const auto run =
        run_simulated_node(make_noiseless_node("dgx2"), make_probe_request("affinity"));
    EXPECT_THAT(filter_results(select_matching_results(run, {"all_gpus near"}), is_destination_gpu),
                has_values_near(12.4 / 4));
}

TEST(Contention, GpuLinksLimitFanInFanOutAndAllToAll) {
    const auto run =
        run_simulated_node(make_noiseless_node("dgx-h100"), make_probe_request("peer"));
    EXPECT_THAT(select_matching_results(run, {"copy_engine device fan_out"}),
                has_values_near(395.0 / 7));
    EXPECT_THAT(select_matching_results(run, {"kernel device fan_in"}), has_values_near(376.0 / 7));
    EXPECT_THAT(select_matching_results(run, {"copy_engine device ring"}), has_values_near(392));
    EXPECT_THAT(select_matching_results(run, {"copy_engine device all_to_all"}),
                has_values_near(392.0 / 7));
    EXPECT_THAT(select_matching_results(run, {"kernel device all_to_all"}),
                has_values_near(370.0 / 7));
    EXPECT_EQ(select_matching_results(run, {"kernel device all_to_all"}).size(), 56U);
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> gpu7 copy_engine staged"}),
                has_values_near(55.3));
}

TEST(Contention, UnequalTransfersAreTimedConcurrently) {
    const auto independent_links_run = run_simulated_node(
        make_noiseless_node("frontier"),
        make_transfer_request("gpu0->gpu1 kernel, gpu0 to gpu6 kernel, gpu0 to gpu2 kernel"));
    EXPECT_THAT(select_matching_results(independent_links_run, {"gpu0 -> gpu1"}),
                has_values_near(152.1));
    EXPECT_THAT(select_matching_results(independent_links_run, {"gpu0 -> gpu6"}),
                has_values_near(77.2));
    EXPECT_THAT(select_matching_results(independent_links_run, {"gpu0 -> gpu2"}),
                has_values_near(38.8));
    // Without tail copies on the short transfer, the long one would measure nearly 24.7 GB/s.
    const auto shared_link_run =
        run_simulated_node(make_noiseless_node("pcie-8"),
                           make_transfer_request("numa0 to gpu0 32MiB, numa0 to gpu1 256MiB"));
    EXPECT_THAT(select_matching_results(shared_link_run, {"transfer"}), has_values_near(24.7 / 2));
}

TEST(Affinity, RemoteSocketPenaltyMatchesSocketLink) {
    const auto run = run_simulated_node(
        make_noiseless_node("summit", {"slow-socket-link", "wrong-numa:gpu5:numa0"}),
        make_probe_request("affinity"));
    const auto effects = compute_placement_effects(run);
    ASSERT_EQ(effects.size(), 6U);
    EXPECT_NEAR(effects[0].bandwidth_ratio, 44.9 / (41.0 / 4), 0.08);
    EXPECT_EQ(effects[0].fastest_numa_node_id, "numa0");
    EXPECT_FALSE(effects[0].contradicts_firmware);
    EXPECT_THAT(render_run_report(run),
                HasSubstr("gpu5 is fastest with numa8, but the firmware reports numa0"));
    EXPECT_THAT(select_matching_results(run, {"numa0 -> gpu0", "pageable submitter cpu0"}),
                has_values_near(11));
    EXPECT_THAT(select_matching_results(run, {"numa0 -> gpu0", "pageable submitter cpu1"}),
                has_values_near(7.7));
}

TEST(Strided, NarrowRowsAreLimitedByPacketSize) {
    const auto run =
        run_simulated_node(make_noiseless_node("dgx-h100"),
                           {Profile::full, {"host_device", "peer"}, {MiB}}, {"gpu0", "gpu1"});
    EXPECT_THAT(select_matching_results(run, {"numa0 -> gpu0 copy_engine pinned strided 4 KiB"}),
                has_values_near(55.4));
    EXPECT_LT(
        sum_values(select_matching_results(run, {"numa0 -> gpu0 copy_engine pinned strided 8 B"})),
        55.4 * 8 / 256);
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> gpu1 kernel device strided 4 KiB"}),
                has_values_near(370));
    expect_line_width_limit(render_run_report(run));
}

TEST(Cost, DgxH100ProfilesFinishWithinSimulatedTimeLimits) {
    EXPECT_LT(run_simulated_node(sim::make_node("dgx-h100"), quick_rate_request).measuring_seconds,
              3);
    EXPECT_LT(run_simulated_node(sim::make_node("dgx-h100"), {}).measuring_seconds, 30);
}

TEST(Cost, MemoryPerGpuDoesNotGrowWithGpuCount) {
    const auto measure_peak_device_bytes = [](std::size_t gpu_count) {
        auto node_spec = make_noiseless_node("dgx2");
        node_spec.visible_gpu_ids.resize(gpu_count);
        sim::SimPlatform platform(node_spec);
        InProcessNode(platform).measure_request({Profile::standard, {"peer"}, {64 * MiB}});
        return platform.get_simulation().peak_device_bytes;
    };
    const auto three_gpu_bytes = measure_peak_device_bytes(3);
    EXPECT_LE(measure_peak_device_bytes(9), three_gpu_bytes);
    EXPECT_LE(measure_peak_device_bytes(16), three_gpu_bytes);
}

TEST(UnifiedMemory, ComparesPagingWithExplicitCopyAndReportsMigration) {
    const auto run = run_simulated_node(make_noiseless_node("dgx-h100"),
                                        make_probe_request("unified_memory"), {"gpu0", "gpu1"});
    const auto h2d_results =
        select_matching_results(run, {"numa0 -> gpu0 demand managed copy 64 MiB"});
    EXPECT_THAT(h2d_results, has_values_near(7.6));
    EXPECT_EQ(h2d_results.at(0)->page_migration, "moved");
    EXPECT_THAT(select_matching_results(run, {"numa0 -> gpu0 prefetch managed copy 64 MiB"}),
                has_values_near(48));
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> numa0 prefetch managed copy 64 MiB"}),
                has_values_near(12));
    EXPECT_THAT(select_matching_results(run, {"gpu1 -> gpu0 demand managed copy 64 MiB"}),
                has_values_near(7.6));
    const auto d2h_results =
        select_matching_results(run, {"gpu0 -> numa0 demand managed copy 64 MiB"});
    EXPECT_THAT(
        filter_results(d2h_results, [](const Result& result) { return result.thread_count == 1; }),
        has_values_near(4.1));
    EXPECT_THAT(
        filter_results(d2h_results, [](const Result& result) { return result.thread_count == 4; }),
        has_values_near(8.3));
    const auto remote_results = select_matching_results(run, {"stay_on_host"});
    EXPECT_THAT(remote_results, has_values_near(51.4));
    EXPECT_EQ(remote_results.at(0)->page_migration, "stayed");
    EXPECT_THAT(select_matching_results(run, {"gpu0 -> numa0", "fault_latency"}),
                has_values_near(25'000));
    EXPECT_THAT(select_matching_results(run, {"demand system"}).at(0)->reason.message,
                HasSubstr("neither HMM nor ATS"));
    EXPECT_THAT(render_run_report(run),
                testing::ContainsRegex("numa0 to gpu0 +64 MiB +55.. 88% +7.5. +14% +47.. +86%"));
}

TEST(UnifiedMemory, XnackModesRunInSeparateWorkers) {
    const auto run = run_simulated_node(make_noiseless_node("frontier"),
                                        make_probe_request("unified_memory"), {"gpu0"});
    const auto demand_results =
        select_matching_results(run, {"numa3 -> gpu0 demand managed copy 64 MiB"});
    EXPECT_EQ(filter_results(demand_results, &Result::runtime_setting, "HSA_XNACK=1")
                  .at(0)
                  ->page_migration,
              "moved");
    const auto xnack_off_results =
        filter_results(demand_results, &Result::runtime_setting, "HSA_XNACK=0");
    EXPECT_EQ(xnack_off_results.at(0)->page_migration, "stayed");
    EXPECT_THAT(xnack_off_results, has_values_near(26));
    const auto system_results = select_matching_results(run, {"numa3 -> gpu0 demand system"});
    EXPECT_EQ(filter_results(system_results, &Result::runtime_setting, "HSA_XNACK=1").at(0)->status,
              Status::measured);
    EXPECT_THAT(filter_results(system_results, &Result::runtime_setting, "HSA_XNACK=0")
                    .at(0)
                    ->reason.message,
                HasSubstr("XNACK is off"));
}

TEST(UnifiedMemory, AllocatesAtMostOneGibibyte) {
    auto node_spec = make_noiseless_node("dgx-h100");
    node_spec.visible_gpu_ids.resize(2);
    sim::SimPlatform platform(node_spec);
    InProcessNode(platform).measure_request(make_probe_request("unified_memory", Profile::full));
    EXPECT_EQ(platform.get_simulation().peak_managed_bytes, GiB);

    const auto run =
        run_simulated_node(node_spec, {Profile::quick, {"unified_memory"}, {GiB + 1}}, {"gpu0"});
    const auto managed_results = select_matching_results(run, {"managed"});
    EXPECT_THAT(filter_measured(managed_results), testing::IsEmpty());
    EXPECT_THAT(managed_results.at(0)->reason.message, HasSubstr("limited to 1 GiB"));
}

TEST(Strategies, AdviceHoldsAtUnmeasuredSizesAndReuseCounts) {
    const std::vector reuse_counts{3, 40};
    const auto advice =
        compute_strategy_advice(run_simulated_node(make_noiseless_node("pcie-8"),
                                                   make_probe_request("unified_memory"), {"gpu0"}),
                                reuse_counts);
    const auto validation_run =
        run_simulated_node(make_noiseless_node("pcie-8"),
                           {.probe_names = {"unified_memory"},
                            .sizes = {12 * KiB, 600 * KiB, 24 * MiB, 200 * MiB},
                            .reuse_counts = reuse_counts},
                           {"gpu0"});
    ASSERT_EQ(advice.size(), 4U);
    for (const auto& recommendation : advice) {
        const auto time_results = filter_results(
            select_matching_results(
                validation_run, {recommendation.uses_new_buffers ? "new_buffers" : "kept_buffers"}),
            [&](const Result& result) { return result.reuse_count == recommendation.reuse_count; });
        ASSERT_EQ(time_results.size(), 24U);
        for (const auto& same_size_results : group_results(
                 time_results, [](const Result& result) { return std::to_string(result.bytes); })) {
            const auto size_range = std::ranges::upper_bound(recommendation.size_ranges,
                                                             same_size_results.front()->bytes, {},
                                                             &SizeRange::from_bytes) -
                                    1;
            EXPECT_LE(sum_values(filter_results(same_size_results, &Result::variant,
                                                size_range->strategy)),
                      1.1 * std::ranges::min(get_values(same_size_results)))
                << describe_case(*same_size_results.front()) << " " << recommendation.reuse_count
                << " " << size_range->strategy;
        }
    }
}

TEST(Strategies, AdviceIncludesRequiredXnackSetting) {
    linkmeter::Run run;
    for (const auto bytes : {KiB, MiB}) {
        const auto add_result = [&](const char* strategy, const char* environment_setting,
                                    double nanoseconds) {
            run.results.push_back({.probe = ProbeId::unified_memory,
                                   .destination = "gpu0",
                                   .traffic_pattern = TrafficPattern::kept_buffers,
                                   .metric = Metric::total_time,
                                   .bytes = bytes,
                                   .variant = strategy,
                                   .reuse_count = 1,
                                   .runtime_setting = environment_setting,
                                   .status = Status::measured,
                                   .value = nanoseconds});
        };
        add_result("pinned", "", 1000.0 + static_cast<double>(bytes));
        add_result("demand", "HSA_XNACK=1", 100'000 + (static_cast<double>(bytes) / 2));
        add_result("demand", "HSA_XNACK=0", 1e7);
    }
    // The times are equal at 198,000 bytes. `demand` is 4% faster from 215,000 bytes, which the
    // advice rounds to 224 KiB.
    EXPECT_THAT(render_run_report(run), HasSubstr("pinned; from 224 KiB demand with HSA_XNACK=1"));
    EXPECT_THAT(compute_strategy_advice(run, {2}), testing::IsEmpty());
}

}  // namespace
}  // namespace linkmeter
