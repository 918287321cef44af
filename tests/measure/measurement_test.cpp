#include <gmock/gmock.h>

#include <cmath>

#include "analysis/query/size_sweep.hpp"
#include "backend/gpu/peaks.hpp"
#include "measure/measurement_context.hpp"
#include "measure/sampling.hpp"
#include "measure/timeline.hpp"
#include "probes/transfer/transfer_syntax.hpp"
#include "tests/sim/sim_platform.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;

class SamplingTest : public testing::Test {
public:
    /// Samples `values` in order, then repeats the last value.
    Estimate estimate_from_values(const std::vector<double>& values,
                                  const SamplingRule& rule = {}) {
        std::size_t sample_count = 0;
        return collect_samples(context, rule,
                               [&] { return values[std::min(sample_count++, values.size() - 1)]; });
    }

    sim::SimPlatform platform{sim::make_node("gh200")};
    Machine machine;
    std::unique_ptr<Placement> placement = platform.make_placement();
    std::unique_ptr<Cpu> cpu = platform.make_cpu(*placement);
    MeasurementContext context{machine, *placement, *cpu, [] {}};
};

TEST_F(SamplingTest, StopsEarlyWhenStableAndIgnoresOutlier) {
    const auto estimate = estimate_from_values({20, 55, 55, 55});
    EXPECT_EQ(estimate.sample_count, 7);
    EXPECT_DOUBLE_EQ(estimate.median, 55);
}

TEST_F(SamplingTest, ContinuesPastNoiseBurstAndReportsSpread) {
    const auto estimate = estimate_from_values({43, 48, 41, 46, 50, 39, 44, 47, 42, 49, 45, 40, 55},
                                               {.uses_fastest_window = true});
    EXPECT_DOUBLE_EQ(estimate.median, 55);
    EXPECT_GT(estimate.spread, 0.2);
    EXPECT_LT(estimate.sample_count, 20);
}

TEST_F(SamplingTest, SingleFastSampleExtendsSamplingWithoutChangingMedian) {
    const auto estimate =
        estimate_from_values({53, 55, 53}, {.max_samples = 30, .uses_fastest_window = true});
    EXPECT_DOUBLE_EQ(estimate.median, 53);
    EXPECT_EQ(estimate.sample_count, 30);
}

TEST_F(SamplingTest, ReturnsOverallMedianWithoutConvergence) {
    int sample_count = 0;
    const auto estimate = collect_samples(context, {.max_samples = 21},
                                          [&] { return 10.0 + (5 * (sample_count++ % 3)); });
    EXPECT_EQ(estimate.sample_count, 21);
    EXPECT_DOUBLE_EQ(estimate.median, 15);
}

TEST_F(SamplingTest, RejectsNonPositiveAndNonFiniteSamples) {
    for (const double invalid_value : {0.0, -1.0, std::nan(""), HUGE_VAL}) {
        EXPECT_THROW(estimate_from_values({55, invalid_value}), std::runtime_error);
    }
}

TEST(Window, SerializedStreamsSumToLinkBandwidth) {
    // One engine with 1 GB/s runs the two warm-up copies, then the two timed copies, then the two
    // tail copies.
    const std::vector<Timeline> timelines{{1e9, 16e9, 4e9, 1, 18, {38}},
                                          {1e9, 16e9, 4e9, 2, 34, {42}}};
    const auto window = compute_common_window(timelines);
    EXPECT_NEAR(
        compute_rate_in_window(timelines[0], window) + compute_rate_in_window(timelines[1], window),
        1, 0.02);
}

TEST(Window, FastStreamGetsTailCopiesUntilSlowStreamEnds) {
    const Timeline slow_timeline{0, 10e9, 0, 0, 10};
    Timeline fast_timeline{0, 10e9, 2e9, 0, 5, {6, 7}};
    const auto window = compute_common_window({slow_timeline, fast_timeline});
    EXPECT_GE(compute_required_tail_count(fast_timeline, window), 5);
    fast_timeline.tail_end_times = {6, 7, 8, 9, 10, 11};
    EXPECT_EQ(compute_required_tail_count(fast_timeline, window), 6);
    EXPECT_DOUBLE_EQ(compute_rate_in_window(fast_timeline, window), 2);
}

TEST(Window, DistinguishesDelayedStreamFromSlowStream) {
    const Timeline first_timeline{1e6, 16e6, 0, 27e-6, 333e-6};
    const Timeline delayed_timeline{1e6, 16e6, 0, 358e-6, 665e-6};
    const Timeline slow_timeline{1e6, 16e6, 0, 400e-6, 6800e-6};
    EXPECT_TRUE(was_serialized(delayed_timeline, {first_timeline, delayed_timeline}));
    EXPECT_FALSE(was_serialized(first_timeline, {first_timeline, delayed_timeline}));
    EXPECT_FALSE(was_serialized(slow_timeline, {first_timeline, slow_timeline}));
}

TEST(Window, ThreadRatesCoverOnlyOverlappingInterval) {
    // The second thread speeds up after the first has finished.
    EXPECT_THAT(compute_concurrent_rates({{{0, 0}, {2, 8e9}}, {{1, 0}, {2, 1e9}, {3, 9e9}}}),
                testing::ElementsAre(4, 1));
    EXPECT_THAT(compute_concurrent_rates({{{0, 0}, {1, 1e9}}, {{2, 0}, {3, 1e9}}}),
                testing::IsEmpty());
}

TEST(HalfPeak, EqualsLatencyTimesBandwidthAndRequiresPlateau) {
    std::vector<Result> results;
    for (const auto bytes : make_size_sweep(8, GiB, 8)) {
        const auto size = static_cast<double>(bytes);
        results.push_back({.bytes = bytes, .value = size / (2000 + (size / 50))});
    }
    ResultSelection sweep(results.size());
    std::ranges::transform(results, sweep.begin(), [](const Result& result) { return &result; });
    EXPECT_NEAR(static_cast<double>(compute_half_peak_bytes(sweep).value()), 100'000, 100);
    results[4].value = -1;
    EXPECT_NEAR(static_cast<double>(compute_half_peak_bytes(sweep).value()), 100'000, 100);
    sweep.resize(5);
    EXPECT_EQ(compute_half_peak_bytes(sweep), std::nullopt);
}

TEST(Peaks, MatchVendorSpecifications) {
    const auto compute_peaks = [](int sm_count, double clock_mhz, int bus_bits,
                                  double memory_clock_mhz, gpu::ThroughputPerCycle throughput) {
        GpuSpec spec{.sm_count = sm_count,
                     .memory_bus_bits = bus_bits,
                     .clock_mhz = clock_mhz,
                     .memory_clock_mhz = memory_clock_mhz};
        gpu::set_theoretical_peaks(spec, throughput);
        return std::array{std::round(spec.memory_peak.value_or(0)),
                          std::round(spec.fp32_peak.value_or(0) / 100) / 10,
                          std::round(spec.fp64_peak.value_or(0) / 100) / 10};
    };
    using testing::ElementsAre;
    EXPECT_THAT(compute_peaks(132, 1980, 6016, 3201, gpu::get_nvidia_throughput(90, 2)),
                ElementsAre(4814, 66.9, 33.5));  // H200
    EXPECT_THAT(compute_peaks(108, 1410, 5120, 1215, gpu::get_nvidia_throughput(80, 2)),
                ElementsAre(1555, 19.5, 9.7));  // A100
    EXPECT_THAT(compute_peaks(48, 2400, 256, 8533, gpu::get_nvidia_throughput(121, 64, true)),
                ElementsAre(0, 29.5, 0.5));  // integrated GPU
    EXPECT_THAT(compute_peaks(304, 2100, 8192, 1300, gpu::get_amd_throughput("gfx942")),
                ElementsAre(5325, 163.4, 81.7));  // MI300X
    EXPECT_THAT(compute_peaks(96, 2500, 384, 1250, gpu::get_amd_throughput("gfx1100")),
                ElementsAre(0, 0, 0));
}

TEST(TransferSyntax, ParsesArrowsKeywordsAndSizesInAnyOrder) {
    using enum Engine;
    EXPECT_THAT(
        parse_transfers(" GPU0->gpu1 4 MiB kernel pull,numa8 to gpu2 write_combined , gpu1<->gpu2, "
                        "numa0 to gpu1 kernel by gpu0"),
        testing::ElementsAre(
            Transfer{"gpu0", "gpu1", "gpu1", kernel, MemoryKind::device, 4 * MiB},
            Transfer{"numa8", "gpu2", "gpu2", copy_engine, MemoryKind::write_combined},
            Transfer{"gpu1", "gpu2", "gpu1", copy_engine, MemoryKind::device},
            Transfer{"gpu2", "gpu1", "gpu2", copy_engine, MemoryKind::device},
            Transfer{"numa0", "gpu1", "gpu0", kernel, MemoryKind::pinned}));
}

TEST(TransferSyntax, RejectsInvalidTransfersWithReason) {
    for (const auto& [text, expected_message] :
         {std::pair("gpu0-", "quote arrows"),
          {"", "expected 1 to"},
          {"numa0 to numa1", "one endpoint must be a GPU"},
          {"numa0 to gpu0 push", "only a GPU"},
          {"gpu0 to gpu1 pinned", "is not valid for a transfer"},
          {"numa0 to gpu0 pageable kernel", "a kernel cannot"},
          {"numa0<->gpu0 pageable", "blocks the host"},
          {"gpu0 to gpu1 by gpu2", "gpu2 is not an endpoint"},
          {"gpu0 to gpu1 fast", "unknown keyword 'fast'"}}) {
        EXPECT_THAT([input = text] { parse_transfers(input); },
                    testing::ThrowsMessage<InputError>(HasSubstr(expected_message)));
    }
}

}  // namespace
}  // namespace linkmeter
