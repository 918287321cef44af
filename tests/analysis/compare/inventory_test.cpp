#include <gmock/gmock.h>

#include "analysis/inventory/attributes.hpp"
#include "analysis/inventory/inventory_diff.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

TEST(Attributes, EveryIdHasDescriptorAndAcceptsAbsentComponent) {
    for (int index = 0; index <= static_cast<int>(AttributeId::iommu_mode); ++index) {
        const auto id = static_cast<AttributeId>(index);
        EXPECT_FALSE(get_attribute_descriptor(id).name.empty()) << index;
        const auto value = get_attribute({}, id, "gpu0");
        EXPECT_EQ(value.number.value_or(0), 0) << index;
        EXPECT_EQ(value.text, "") << index;
    }
}

TEST(Attributes, FormatsValuesWithUnitsAndDistinguishesUnknownFromZero) {
    const linkmeter::Run run{
        .machine = {
            .gpus = {{.id = "gpu0", .uuid = "GPU-0", .memory_bytes = 80 * GiB}, {.id = "gpu1"}},
            .links = {{.endpoint_a = "cpu0", .endpoint_b = "gpu0", .max_mode = {5, 16}}}}};
    const auto format_attribute = [&](AttributeId id, const std::string& component_id) {
        return format_attribute_value(id, get_attribute(run, id, component_id));
    };
    EXPECT_EQ(format_attribute(AttributeId::gpu_memory, "gpu0"), "80 GiB");
    EXPECT_EQ(format_attribute(AttributeId::gpu_memory, "gpu1"), "");
    EXPECT_EQ(format_attribute(AttributeId::gpu_partition_count, "gpu0"), "0");
    EXPECT_EQ(format_attribute(AttributeId::gpu_partition_count, "gpu1"), "");
    EXPECT_EQ(format_attribute(AttributeId::pcie_effective_mode, "gpu0"), "PCIe 5 x16");
    EXPECT_EQ(format_attribute(AttributeId::pcie_loaded_mode, "gpu0"), "");
}

TEST(InventoryDiff, MatchesDevicesByBusIdAfterRenumbering) {
    const std::vector<PciDevice> expected{{"nic0", "0000:10:00.0"}, {"nic1", "0000:20:00.0"}};
    const std::vector<PciDevice> actual{{"nic0", "0000:20:00.0"}, {"nic1", "0000:30:00.0"}};
    const auto diff = diff_by_bus_id(expected, actual);
    EXPECT_THAT(diff.removed, testing::ElementsAre(&expected.front()));
    EXPECT_THAT(diff.added, testing::ElementsAre(&actual.back()));
    ASSERT_EQ(diff.matched.size(), 1U);
    EXPECT_EQ(diff.matched.front().expected_device, &expected.back());
    EXPECT_EQ(diff.matched.front().actual_device, &actual.front());
}

}  // namespace
}  // namespace linkmeter
