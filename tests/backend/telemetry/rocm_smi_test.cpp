#include <gmock/gmock.h>

#include "backend/telemetry/vendor_library.hpp"

#ifdef LINKMETER_HAS_ROCM_SMI

#include "tests/backend/telemetry/fake_rocm_smi.hpp"

namespace linkmeter {
namespace {

std::vector<GpuDescription> read_rocm_descriptions(std::vector<FakeRocmDevice> devices) {
    get_fake_rocm_devices() = std::move(devices);
    return open_rocm_smi("")->read_gpu_descriptions();
}

TEST(RocmSmiSensors, ConvertsUnitsAndLeavesUnsupportedValuesUnset) {
    get_fake_rocm_devices() = {{.encoded_bus_id = 0xC100},
                               {.encoded_bus_id = 0xC600, .has_process = true}};
    const auto rocm_smi = open_rocm_smi("");
    const auto sensors = rocm_smi->open_sensors("0000:c6:00.0", 0);
    EXPECT_EQ(sensors->read_error_counts(),
              (ErrorCounts{{"ecc_correctable", 4}, {"ecc_uncorrectable", 1}}));
    EXPECT_EQ(sensors->read_sample().temperature_celsius, 41.5);
    EXPECT_EQ(sensors->read_sample().power_watts, std::nullopt);
    EXPECT_EQ(sensors->read_driver_status(), GpuDriverStatus{.power_limit_watts = 560});
    EXPECT_EQ(sensors->count_compute_processes(), 1U);
    EXPECT_EQ(rocm_smi->open_sensors("0000:c1:00.0", 0)->count_compute_processes(), 0U);
    EXPECT_EQ(rocm_smi->open_sensors("0000:01:00.0", 0), nullptr);
}

TEST(RocmSmi, ReportsLinksOnlyForDirectlyConnectedPairs) {
    const auto gpu_descriptions =
        read_rocm_descriptions({{.encoded_bus_id = 0xC100, .link_count_by_peer = {{1, 4}}},
                                {.encoded_bus_id = 0x2'0000'C600, .link_count_by_peer = {{0, 4}}},
                                {.encoded_bus_id = 0xC900}});
    ASSERT_EQ(gpu_descriptions.at(0).links->size(), 1U);
    const auto& link = gpu_descriptions[0].links->front();
    EXPECT_EQ(link.peer_bus_id, "0002:c6:00.0");
    EXPECT_EQ(link.link_count, 4);
    EXPECT_EQ(link.peak_bandwidth, 200);
    EXPECT_EQ(gpu_descriptions[1].uuid, "GPU-000000000000ab01");
    // If a GPU with the xGMI link type reports no bandwidth to any peer, its links are unknown
    // rather than absent.
    EXPECT_FALSE(gpu_descriptions.at(2).links);
}

TEST(RocmSmi, GroupsPartitionsByPhysicalGpu) {
    const auto gpu_descriptions =
        read_rocm_descriptions({{.encoded_bus_id = 0x0200},
                                {.encoded_bus_id = 0x1000'0200, .has_process = true},
                                {.encoded_bus_id = 0x0202}});
    ASSERT_EQ(gpu_descriptions.size(), 1U);
    ASSERT_EQ(gpu_descriptions[0].partitions.size(), 3U);
    EXPECT_EQ(gpu_descriptions[0].process_description, "");
    EXPECT_EQ(gpu_descriptions[0].partitions[0].process_description, "");
    EXPECT_EQ(gpu_descriptions[0].partitions[1].process_description, "1 compute process");
}

TEST(RocmSmi, ReportsRemainingGpusAfterOneFails) {
    const auto gpu_descriptions =
        read_rocm_descriptions({{}, {.encoded_bus_id = 0x0200, .used_bytes = 8 * GiB}});
    EXPECT_THAT(gpu_descriptions.at(0).error_message, testing::HasSubstr("no file"));
    EXPECT_EQ(gpu_descriptions.at(1).process_description,
              "an unlisted process with 8 GiB of GPU memory");
}

}  // namespace
}  // namespace linkmeter

#else

TEST(RocmSmi, ReportsMissingBuildSupport) {
    EXPECT_THAT([] { linkmeter::open_rocm_smi(""); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("rocm_smi.h")));
}

#endif
