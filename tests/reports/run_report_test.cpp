

#include <gmock/gmock.h>

#include "reports/formats/text.hpp"
#include "reports/node/node_sections.hpp"
#include "reports/node/soak_sections.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using namespace testing;

/// Adds a GPU in a PCIe 4 slot with results at 80% of the slot's theoretical peak.
void add_pcie4_gpu(linkmeter::Run& run, const std::string& gpu_id, int lane_count) {
    const LinkMode mode{4, lane_count};
    run.machine.gpus.push_back({.id = gpu_id, .numa_node_ids = {"numa0"}});
    run.machine.links.push_back({.endpoint_a = "cpu0",
                                 .endpoint_b = gpu_id,
                                 .peak_bandwidth = compute_pcie_peak(mode),
                                 .max_mode = mode});
    for (const auto& [pattern, bytes] : {std::pair{TrafficPattern::single, MiB},
                                         {TrafficPattern::single, GiB},
                                         {TrafficPattern::strided, GiB}}) {
        run.results.push_back({.probe = ProbeId::host_device,
                               .source = "numa0",
                               .destination = gpu_id,
                               .method = Method::copy_engine,
                               .memory = MemoryKind::pinned,
                               .traffic_pattern = pattern,
                               .metric = Metric::copy,
                               .bytes = bytes,
                               .status = Status::measured,
                               .value = 0.8 * *compute_pcie_peak(mode),
                               .unit = Unit::gigabytes_per_second});
    }
}

TEST(RunReport, ComputesMediansSeparatelyPerLinkType) {
    linkmeter::Run run{
        .machine = {
            .packages = {{.id = "cpu0"}},
            .numa_nodes = {{.id = "numa0", .package_id = "cpu0"}},
            .links = {{.endpoint_a = "cpu0", .endpoint_b = "numa0", .kind = LinkKind::memory}}}};
    add_pcie4_gpu(run, "gpu0", 8);
    add_pcie4_gpu(run, "gpu1", 16);
    add_pcie4_gpu(run, "gpu2", 16);
    const auto text = to_text(build_host_device_sections(run, PathLimits(run.machine)), false);
    for (const std::string title : {"by size, pinned", "strided"}) {
        EXPECT_THAT(text, ContainsRegex(title + ", PCIe 4 x8  GB/s[^%]* 12.6 80%"));
        EXPECT_THAT(text, ContainsRegex(title + ", PCIe 4 x16  GB/s, median of 2 [^%]* 25.2 80%"));
    }
}

TEST(RunReport, FormatsLongDurationWithoutExponent) {
    EXPECT_THAT(build_node_summary({.profile = "quick", .duration_seconds = 3600}).subtitle,
                EndsWith(" 3,600 s"));
}

TEST(RunReport, ReportsNoGpusOnlyIfTopologyWasDiscovered) {
    const auto no_gpu_matcher = HasSubstr("none found on the PCI bus");
    EXPECT_THAT(to_text({build_node_summary({})}, false), Not(no_gpu_matcher));
    EXPECT_THAT(to_text({build_node_summary({.machine = {.packages = {{.id = "cpu0"}}}})}, false),
                no_gpu_matcher);
}

TEST(RunReport, ReportsThrottlingAsUnknownWithoutTelemetry) {
    const GpuTracePoint point_with_throttle_data{
        .sensors = {.throttle_reasons = std::vector<ThrottleReason>{}}};
    const auto sections = build_soak_sections(
        {.soak_traces = SoakTraces{
             .rate_traces = {RateTrace{}},
             .gpu_traces = {{"gpu0", {point_with_throttle_data}}, {"gpu1", {GpuTracePoint{}}}}}});
    const auto& rows = sections.at(1).table.rows;
    EXPECT_EQ(rows.at(0).back().text, "none");
    EXPECT_EQ(rows.at(1).back().text, "unknown");
}

}  // namespace
}  // namespace linkmeter
