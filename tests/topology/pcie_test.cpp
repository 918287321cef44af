#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/run_file.hpp"
#include "tests/support/hwloc_fixtures.hpp"

namespace linkmeter {
namespace {

using namespace fixtures;
using testing::ElementsAre;

TEST(Pcie, PeaksMatchSpecification) {
    std::vector<std::optional<double>> peaks;
    for (int generation = 0; generation <= 6; ++generation) {
        peaks.push_back(compute_pcie_peak({generation, 16}));
    }
    EXPECT_THAT(peaks, ElementsAre(std::nullopt, 4, 8, 15.75, 31.5, 63, 121));
}

TEST(ExportedPcie, IgnoresBridgeSpeeds) {
    const auto switch_xml = make_bridge_xml(
        2, make_bridge_xml(3, make_device_xml(make_bus_id(4), h200, 63.015), 15.75), 15.75);
    const auto machine =
        make_single_socket_node(make_host_bridge_xml(1, make_bridge_xml(1, switch_xml, 2)))
            .load_machine();
    const auto route = require_route(machine, "numa0", "gpu0");
    EXPECT_THAT(route.component_ids, ElementsAre("numa0", "cpu0", "switch0", "gpu0"));
    EXPECT_EQ(route.peak_bandwidth, 63);
    EXPECT_EQ(describe_link(*route.bottleneck), "PCIe 5 x16");
    EXPECT_FALSE(route.is_peak_confirmed);
    EXPECT_FALSE(route.is_inferred);
}

TEST(ExportedPcie, IgnoresZeroAndIdleSpeeds) {
    const auto machine = make_single_socket_node(make_slot_xml(2, t4, 0) + make_slot_xml(4, t4, 4) +
                                                 make_slot_xml(6, "0302 [10de:ffff]", 4) +
                                                 make_slot_xml(8, t4, 7.877))
                             .load_machine();
    EXPECT_EQ(require_route(machine, "numa0", "gpu0").peak_bandwidth, std::nullopt);
    EXPECT_EQ(require_route(machine, "numa0", "gpu1").peak_bandwidth, 15.75);
    EXPECT_TRUE(require_route(machine, "numa0", "gpu1").is_inferred);
    EXPECT_EQ(require_route(machine, "numa0", "gpu2").peak_bandwidth, std::nullopt);
    EXPECT_EQ(require_route(machine, "numa0", "gpu3").peak_bandwidth, 7.88);
    EXPECT_TRUE(std::ranges::none_of(machine.links, &Link::is_degraded));
}

class LivePcie : public testing::Test {
protected:
    void write_device_file(int bus, const std::string& file, const std::string& content) {
        sysfs_.write_file(fmt::format("bus/pci/devices/{}/{}", make_bus_id(bus), file), content);
    }

    void write_link_files(int bus, double max_speed, int max_lane_count, double speed,
                          int lane_count) {
        write_device_file(bus, "max_link_speed", fmt::format("{:.1f} GT/s PCIe\n", max_speed));
        write_device_file(bus, "max_link_width", fmt::format("{}\n", max_lane_count));
        write_device_file(bus, "current_link_speed", fmt::format("{:.1f} GT/s PCIe\n", speed));
        write_device_file(bus, "current_link_width", fmt::format("{}\n", lane_count));
    }

    Machine load_machine(const std::string& io_xml) {
        return make_single_socket_node(io_xml).load_machine(sysfs_.get_path());
    }
    Link load_gpu_link(const std::string& io_xml) {
        return *load_machine(io_xml).find_uplink("gpu0");
    }

private:
    Sandbox sysfs_;
};

TEST_F(LivePcie, UsesDevicePeakWithoutRootPort) {
    write_link_files(2, 32, 16, 32, 16);
    const auto machine =
        load_machine(make_host_bridge_xml(2, make_device_xml(make_bus_id(2), h200)));
    EXPECT_EQ(require_route(machine, "numa0", "gpu0").peak_bandwidth, 63);
    EXPECT_TRUE(require_route(machine, "numa0", "gpu0").is_peak_confirmed);
    EXPECT_EQ(machine.find_uplink("gpu0")->iommu_mode, "off");
    EXPECT_EQ(std::ranges::count(machine.links, LinkKind::nvlink, &Link::kind), 0);
}

TEST_F(LivePcie, IdleSpeedAndNarrowSlotAreNotDegraded) {
    write_link_files(1, 16, 8, 2.5, 4);
    write_link_files(2, 32, 16, 2.5, 4);
    auto link = load_gpu_link(make_slot_xml(2, h200));
    EXPECT_EQ(describe_link(link), "PCIe 4 x8");
    EXPECT_EQ(link.peak_bandwidth, 15.75);
    EXPECT_EQ(link.idle_mode, (LinkMode{1, 4}));
    EXPECT_EQ(link.device_max_mode, (LinkMode{5, 16}));
    EXPECT_FALSE(link.is_degraded());
    link.loaded_mode = {3, 8};
    EXPECT_TRUE(link.is_degraded());
}

TEST_F(LivePcie, LostLanesDoNotLowerThePeak) {
    write_link_files(1, 32, 16, 32, 8);
    write_link_files(2, 32, 16, 32, 8);
    EXPECT_EQ(load_gpu_link(make_slot_xml(2, h200)).peak_bandwidth, 63);
    EXPECT_TRUE(load_gpu_link(make_slot_xml(2, h200)).is_degraded());
    // With C2C, only the few PCIe lanes for control traffic are wired.
    EXPECT_FALSE(load_gpu_link(make_slot_xml(2, gh200)).is_degraded());
}

TEST_F(LivePcie, IgnoresEmulatedBridges) {
    write_link_files(1, 8, 16, 8, 16);
    write_link_files(2, 32, 16, 32, 16);
    EXPECT_EQ(load_gpu_link(make_slot_xml(2, h200)).peak_bandwidth, 63);
    write_link_files(2, 32, 16, 2.5, 16);
    EXPECT_EQ(load_gpu_link(
                  make_host_bridge_xml(
                      1, make_bridge_xml(1, make_device_xml(make_bus_id(2), h200), 0, "1b36:000c")))
                  .peak_bandwidth,
              63);
}

TEST_F(LivePcie, InvalidAttributesYieldUnknownValues) {
    write_link_files(2, 32, 255, 32, 0);
    write_device_file(2, "max_link_speed", "Unknown\n");
    const auto link = load_gpu_link(make_slot_xml(2, h200));
    EXPECT_EQ(link.peak_bandwidth, std::nullopt);
    EXPECT_EQ(link.has_acs_redirect, std::nullopt);
    EXPECT_TRUE(link.error_counts.empty());
    EXPECT_FALSE(link.is_degraded());
}

TEST_F(LivePcie, SwitchUplinkLimitsHostRoutesButNotP2p) {
    write_link_files(2, 16, 16, 16, 16);
    write_link_files(4, 32, 16, 32, 16);
    write_link_files(6, 32, 16, 32, 16);
    const auto ports = make_bridge_xml(3, make_device_xml(make_bus_id(4), t4)) +
                       make_bridge_xml(5, make_device_xml(make_bus_id(6), connectx));
    const auto machine =
        load_machine(make_host_bridge_xml(1, make_bridge_xml(1, make_bridge_xml(2, ports))));
    EXPECT_EQ(require_route(machine, "numa0", "gpu0").peak_bandwidth, 31.5);
    EXPECT_EQ(require_route(machine, "numa0", "gpu0").bottleneck->endpoint_b, "switch0");
    EXPECT_THAT(require_route(machine, "nic0", "gpu0").component_ids,
                ElementsAre("nic0", "switch0", "gpu0"));
    EXPECT_EQ(require_route(machine, "nic0", "gpu0").peak_bandwidth, 63);
    EXPECT_FALSE(find_route(machine, "gpu0", "gpu9"));
}

TEST_F(LivePcie, MergesOnBoardSwitchIntoAmdGpu) {
    write_link_files(2, 16, 16, 16, 8);
    write_link_files(4, 16, 16, 16, 16);
    const auto gpu_board = make_bridge_xml(
        2, make_bridge_xml(3, make_device_xml(make_bus_id(4), mi210), 0, "1002:14c8"), 0,
        "1002:14c7");
    const auto machine = load_machine(make_host_bridge_xml(1, make_bridge_xml(1, gpu_board)));
    EXPECT_TRUE(machine.switches.empty());
    EXPECT_TRUE(machine.find_uplink("gpu0")->is_degraded());
}

TEST_F(LivePcie, ErrorsSlotAcsAndIommuAreReadAndSaved) {
    write_device_file(1, "aer_dev_correctable", "RxErr 2\nTOTAL_ERR_COR 2\n");
    write_device_file(2, "aer_dev_correctable", "BadTLP 5\nTOTAL_ERR_COR 5\n");
    write_device_file(2, "aer_dev_fatal", "TOTAL_ERR_FATAL 0\n");
    write_device_file(2, "iommu_group/type", "DMA-FQ\n");
    std::string config(4096, '\0');
    config.replace(0x100, 4, {0x01, 0x00, 0x01, 0x14});  // AER; the next capability is at 0x140
    config.replace(0x140, 8, {0x0D, 0x00, 0x01, 0x00, 0x1F, 0x00, 0x1D, 0x00});
    write_device_file(1, "config", config);
    const auto slot = make_slot_xml(2, t4, 0, make_info_xml("PCISlot", "7"));
    const linkmeter::Run run{.machine = load_machine(slot)};
    const auto& link = *run.machine.find_uplink("gpu0");
    EXPECT_THAT(link.error_counts,
                ElementsAre(testing::Pair("correctable", 7), testing::Pair("fatal", 0)));
    EXPECT_EQ(link.has_acs_redirect, true);
    EXPECT_EQ(link.iommu_mode, "translating");
    EXPECT_EQ(link.slot_name, "7");
    EXPECT_EQ(parse_run(to_json(run)), run);

    config[0x146] = 0x01;
    write_device_file(1, "config", config);
    EXPECT_EQ(load_gpu_link(slot).has_acs_redirect, false);
    write_device_file(1, "config", config.substr(0, 64));
    EXPECT_EQ(load_gpu_link(slot).has_acs_redirect, std::nullopt);
}

}  // namespace
}  // namespace linkmeter
