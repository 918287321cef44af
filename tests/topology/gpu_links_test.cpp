#include <gmock/gmock.h>

#include "tests/support/hwloc_fixtures.hpp"
#include "topology/gpu_descriptions.hpp"

namespace linkmeter {
namespace {

using namespace fixtures;
using testing::ElementsAre;

std::ptrdiff_t count_links_of_kind(const Machine& machine, LinkKind kind) {
    return std::ranges::count(machine.links, kind, &Link::kind);
}

std::vector<int> make_uniform_matrix(int size, int value) {
    std::vector<int> values(size * size, value);
    for (int i = 0; i < size; ++i) {
        values[i * size + i] = 1000000;
    }
    return values;
}

TEST(LinkMatrices, AcceptsPackagesAndIgnoresDiagonal) {
    auto host_spec = make_gpu_server(1, 2, p100, 15.75);
    host_spec.matrices_xml =
        make_matrix_xml("NVLinkBandwidth", {"OSDev:100", "OSDev:101", "Package:900"},
                        make_uniform_matrix(3, 40000));
    const auto machine = host_spec.load_machine();
    EXPECT_EQ(count_links_of_kind(machine, LinkKind::nvlink), 3);
    const auto route = require_route(machine, "numa0", "gpu1");
    EXPECT_EQ(route.peak_bandwidth, 40);
    EXPECT_EQ(describe_link(*route.bottleneck), "NVLink x2");
    EXPECT_FALSE(route.is_inferred);
}

TEST(LinkMatrices, ConnectsGpusOnDifferentNvswitches) {
    auto host_spec = make_gpu_server(2, 2, v100, 15.75);
    host_spec.io_xml = make_host_bridge_xml(
        0x60, make_device_xml(make_bus_id(0x60), "0680 [10de:1ac2]", 1, "", 200) +
                  make_device_xml("0000:60:01.0", "0680 [10de:1ac2]", 1, "", 201));
    host_spec.matrices_xml =
        make_matrix_xml("NVLinkBandwidth", {"OSDev:100", "OSDev:101", "PCIDev:200", "PCIDev:201"},
                        {0, 0, 150000, 0, 0, 0, 0, 150000, 0, 0, 0, 0, 0, 0, 0, 0});
    const auto machine = host_spec.load_machine();
    EXPECT_THAT(require_route(machine, "gpu0", "gpu1").component_ids,
                ElementsAre("gpu0", "nvswitch", "gpu1"));
    EXPECT_EQ(require_route(machine, "gpu0", "gpu1").peak_bandwidth, 150);
    // Host data does not pass through another GPU.
    EXPECT_THAT(require_route(machine, "numa0", "gpu1").component_ids,
                ElementsAre("numa0", "cpu0", "cpu1", "gpu1"));
}

TEST(LinkMatrices, NvidiaGpusDoNotForward) {
    auto host_spec = make_gpu_server(1, 3, v100, 15.75);
    host_spec.matrices_xml = make_matrix_xml("NVLinkBandwidth", make_gpu_object_names(3),
                                             {0, 50000, 0, 50000, 0, 25000, 0, 25000, 0});
    const auto machine = host_spec.load_machine();
    EXPECT_THAT(require_route(machine, "gpu0", "gpu2").component_ids,
                ElementsAre("gpu0", "cpu0", "gpu2"));
}

TEST(LinkMatrices, XgmiMatrixGivesOnlyReachability) {
    auto host_spec = make_gpu_server(1, 4, mi210, 31.5);
    host_spec.matrices_xml =
        make_matrix_xml("XGMIBandwidth", make_gpu_object_names(3), make_uniform_matrix(3, 100000));
    const auto machine = host_spec.load_machine();
    EXPECT_EQ(require_route(machine, "gpu0", "gpu2").links.front()->kind, LinkKind::xgmi);
    EXPECT_EQ(require_route(machine, "gpu0", "gpu2").peak_bandwidth, std::nullopt);
    EXPECT_EQ(require_route(machine, "gpu0", "gpu3").peak_bandwidth, 31.5);
}

TEST(InferredLinks, EightMi250xDiesHaveTwelveLinks) {
    auto host_spec = make_gpu_server(1, 8, mi250x, 31.5);
    host_spec.cpu_model = "AMD EPYC 7A53 64-Core Processor";
    host_spec.matrices_xml =
        make_matrix_xml("XGMIBandwidth", make_gpu_object_names(8), make_uniform_matrix(8, 100000));
    const auto machine = host_spec.load_machine();
    EXPECT_EQ(machine.gpus.size(), 8U);
    EXPECT_EQ(count_links_of_kind(machine, LinkKind::xgmi), 12 + 8);
    EXPECT_EQ(require_route(machine, "gpu0", "gpu1").peak_bandwidth, 200);
    EXPECT_EQ(require_route(machine, "gpu0", "gpu6").peak_bandwidth, 100);
    EXPECT_EQ(require_route(machine, "gpu0", "gpu2").peak_bandwidth, 50);
    EXPECT_THAT(require_route(machine, "gpu0", "gpu7").component_ids,
                ElementsAre("gpu0", "gpu6", "gpu7"));
    EXPECT_EQ(require_route(machine, "numa0", "gpu3").peak_bandwidth, 36);
    EXPECT_TRUE(require_route(machine, "gpu0", "gpu1").is_inferred);
}

TEST(InferredLinks, HostRoutesPreferNonPcieLinks) {
    for (const auto& [gpu_count, expected_peak] : {std::pair{4, 75}, {6, 50}}) {
        auto power9_spec = make_gpu_server(2, gpu_count, v100, 15.75);
        power9_spec.cpu_model = "POWER9, altivec supported";
        const auto machine = power9_spec.load_machine();
        EXPECT_EQ(require_route(machine, "numa0", "gpu0").peak_bandwidth, expected_peak);
        EXPECT_EQ(require_route(machine, "gpu0", "gpu1").peak_bandwidth, expected_peak);
        EXPECT_TRUE(require_route(machine, "numa0", "gpu0").is_inferred);
        EXPECT_THAT(require_route(machine, "gpu0", "gpu3").component_ids,
                    ElementsAre("gpu0", "cpu0", "cpu1", "gpu3"));
    }
    const auto grace_machine = make_gpu_server(4, 4, gh200, 1.97).load_machine();
    EXPECT_EQ(require_route(grace_machine, "numa2", "gpu2").peak_bandwidth, 450);
    EXPECT_EQ(require_route(grace_machine, "gpu0", "gpu3").peak_bandwidth, 150);
    const auto apu_machine = make_gpu_server(4, 4, mi300a, 31.5).load_machine();
    EXPECT_EQ(require_route(apu_machine, "numa1", "gpu1").links.back()->kind, LinkKind::xgmi);
    EXPECT_EQ(require_route(apu_machine, "numa1", "gpu1").peak_bandwidth, std::nullopt);
}

TEST(InferredLinks, InfersGpuLinksWithoutMatrix) {
    const auto get_peer_peak = [](int gpu_count, const char* gpu_type) {
        const auto machine = make_gpu_server(2, gpu_count, gpu_type, 15.75).load_machine();
        return require_route(machine, "gpu0", "gpu1").peak_bandwidth;
    };
    EXPECT_EQ(get_peer_peak(8, h200), 450);
    EXPECT_EQ(get_peer_peak(4, h200), 150);
    EXPECT_EQ(get_peer_peak(8, mi300x), 64);
    EXPECT_EQ(get_peer_peak(8, v100), std::nullopt);
    EXPECT_EQ(get_peer_peak(8, t4), 15.75);
}

TEST(GpuDescriptions, JoinByBusIdAndReplaceInferredLinks) {
    auto machine = make_gpu_server(2, 8, h200, 63).load_machine();
    const GpuLinkDescription nvswitch_link{.peer_kind = LinkPeerKind::nvswitch,
                                           .peak_bandwidth = 25};
    merge_gpu_descriptions(
        machine, {{.bus_id = make_bus_id(0x14), .uuid = "GPU-c", .links = {{17, nvswitch_link}}},
                  {.bus_id = make_bus_id(0x10), .uuid = "GPU-a", .links = {{18, nvswitch_link}}},
                  {.bus_id = make_bus_id(0x12), .links = std::vector<GpuLinkDescription>{}}});
    EXPECT_EQ(machine.gpus[0].uuid, "GPU-a");
    EXPECT_EQ(machine.gpus[2].uuid, "GPU-c");
    EXPECT_EQ(require_route(machine, "gpu0", "gpu2").peak_bandwidth, 425);
    EXPECT_EQ(describe_link(*require_route(machine, "gpu0", "gpu2").bottleneck), "NVLink x17");
    EXPECT_TRUE(require_route(machine, "gpu0", "gpu2").is_peak_confirmed);
    EXPECT_EQ(require_route(machine, "gpu0", "gpu1").peak_bandwidth, 63);
    EXPECT_FALSE(require_route(machine, "gpu0", "gpu3").is_peak_confirmed);
}

TEST(GpuDescriptions, DeduplicatesLinkDescribedByBothGpus) {
    auto machine = make_gpu_server(1, 2, mi300x, 63).load_machine();
    const auto make_links_to = [](int bus) {
        return std::vector{GpuLinkDescription{
            .kind = LinkKind::xgmi, .peer_bus_id = make_bus_id(bus), .peak_bandwidth = 50}};
    };
    merge_gpu_descriptions(machine, {{.bus_id = make_bus_id(0x10), .links = make_links_to(0x12)},
                                     {.bus_id = make_bus_id(0x12), .links = make_links_to(0x10)}});
    EXPECT_EQ(count_links_of_kind(machine, LinkKind::xgmi), 1);
    EXPECT_EQ(require_route(machine, "gpu0", "gpu1").peak_bandwidth, 64);
    EXPECT_TRUE(machine.switches.empty());
}

TEST(GpuDescriptions, AttributesLostGpuOnlyWhenUnambiguous) {
    const GpuDescription lost_gpu_description{
        .vendor = Vendor::nvidia, .error_message = "GPU is lost", .is_lost = true};
    auto machine = make_gpu_server(1, 2, t4, 15.75).load_machine();
    EXPECT_THAT(merge_gpu_descriptions(machine, {lost_gpu_description}),
                ElementsAre("GPU is lost"));
    EXPECT_EQ(machine.gpus[0].state, GpuState::present);
    EXPECT_THAT(
        merge_gpu_descriptions(machine, {lost_gpu_description, {.bus_id = make_bus_id(0x10)}}),
        ElementsAre());
    EXPECT_EQ(machine.gpus[1].state, GpuState::broken);
    EXPECT_EQ(machine.gpus[1].reason.message, "GPU is lost");
}

TEST(GpuDescriptions, AddsGpuMissingFromPciBus) {
    auto machine = make_single_socket_node("").load_machine();
    merge_gpu_descriptions(
        machine, {{.bus_id = make_bus_id(9), .name = "Tesla T4", .vendor = Vendor::nvidia}});
    EXPECT_THAT(machine.gpus.at(0).numa_node_ids, ElementsAre("numa0"));
    EXPECT_EQ(require_route(machine, "numa0", "gpu0").peak_bandwidth, std::nullopt);
}

}  // namespace
}  // namespace linkmeter
