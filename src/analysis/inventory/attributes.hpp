#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/run.hpp"

// The table of hardware and configuration values that a run records. `--require`, drift, `fleet`
// and `compare` each select attributes from this table.

namespace linkmeter {

enum class AttributeId : std::uint8_t {
    // Attributes of the node. The component id is ignored.
    cpu_count,
    gpu_count,
    nic_count,
    drive_count,
    numa_node_count,
    host_memory,

    // Attributes of a CPU package.
    cpu_model,
    core_count,
    thread_count,
    last_level_cache,

    // Attributes of a NUMA node.
    numa_kind,
    numa_memory,

    // Attributes of a GPU.
    gpu_model,
    gpu_uuid,
    gpu_serial,
    gpu_firmware,
    gpu_memory,
    gpu_runtime_memory,  ///< as reported by CUDA or HIP; under MIG, that of one instance
    gpu_power_limit,
    gpu_partition_count,
    gpu_link_count,          ///< all NVLink, xGMI and C2C links of the topology
    gpu_queried_link_count,  ///< NVLink and xGMI links; unknown unless read from the hardware
    sm_count,
    blocks_per_sm,
    shared_memory_per_sm,
    registers_per_sm,
    gpu_l2_cache,
    gpu_memory_peak,
    fp32_peak,
    fp64_peak,

    // Attributes of a NIC or a drive.
    device_model,
    nic_port_rate,  ///< the rate of the fastest port that is up; zero if all ports are down

    // Attributes of the PCIe uplink of a GPU, NIC, drive or switch.
    pcie_loaded_mode,     ///< unknown unless the link was read under load
    pcie_effective_mode,  ///< the mode under load, or else the mode that the link is capable of
    pcie_width,           ///< read under load, or while idle if power saving cannot have reduced it
    pcie_generation,      ///< read under the same conditions as pcie_width
    iommu_mode,
};

enum class AttributeUnit : std::uint8_t {
    text,
    count,
    bytes,
    watts,
    gigabits_per_second,
    gigabytes_per_second,
    gigaflops
};

/// `number` and `text` are both empty if the value is unknown. For a PCIe mode, `text` is its name
/// and `number` is its theoretical peak in GB/s.
struct AttributeValue {
    std::optional<double> number;
    std::string text;

    [[nodiscard]] bool is_known() const { return number || !text.empty(); }
};

using AttributeGetter = AttributeValue (*)(const Run&, const std::string& component_id);

struct AttributeDescriptor {
    AttributeId id;
    /// The attribute's name in messages, such as "serial number".
    std::string_view name;
    AttributeUnit unit;
    AttributeGetter get_value;
};

const AttributeDescriptor& get_attribute_descriptor(AttributeId id);

/// The value is unknown if the run has no component `component_id` of the attribute's kind.
AttributeValue get_attribute(const Run& run, AttributeId id, const std::string& component_id = {});

/// Returns a symbol such as "GB/s" or "W", or an empty string for text, counts and bytes.
std::string get_unit_symbol(AttributeUnit unit);

/// Returns a text such as "700 W" or "80 GiB", or an empty string if `value` is unknown.
std::string format_attribute_value(AttributeId id, const AttributeValue& value);

/// Returns true if `version_key`, a key of `Run::versions`, names a GPU driver.
bool is_driver_version_key(std::string_view version_key);

}  // namespace linkmeter
