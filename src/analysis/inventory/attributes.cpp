#include "analysis/inventory/attributes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <functional>
#include <map>

#include "analysis/query/port_state.hpp"
#include "topology/routes.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

AttributeValue to_attribute_value(AttributeValue value) {
    return value;
}

AttributeValue to_attribute_value(std::string text) {
    return {.text = std::move(text)};
}

AttributeValue to_attribute_value(std::optional<double> number) {
    return {.number = number};
}

/// Converts a field in which the machine model stores an unknown number as zero.
template <class Number>
    requires std::is_arithmetic_v<Number>
AttributeValue to_attribute_value(Number number) {
    return number > 0 ? AttributeValue{static_cast<double>(number)} : AttributeValue{};
}

/// Converts a count for which zero is a known value.
AttributeValue make_count_value(std::integral auto count) {
    return {static_cast<double>(count)};
}

// In these templates, `Field` is a member pointer or a function of the machine or the component.

template <auto Field>
AttributeValue read_machine_field(const Run& run, const std::string& /*component_id*/) {
    return to_attribute_value(std::invoke(Field, run.machine));
}

template <auto ComponentList>
AttributeValue count_components(const Run& run, const std::string& /*component_id*/) {
    return make_count_value((run.machine.*ComponentList).size());
}

/// `Finder` is one of the `find_` methods of Machine.
template <auto Finder, auto Field>
AttributeValue read_component_field(const Run& run, const std::string& component_id) {
    const auto* component = std::invoke(Finder, run.machine, component_id);
    return component != nullptr ? to_attribute_value(std::invoke(Field, *component))
                                : AttributeValue{};
}

template <auto Field>
constexpr AttributeGetter read_cpu_field = read_component_field<&Machine::find_package, Field>;

template <auto Field>
constexpr AttributeGetter read_gpu_field = read_component_field<&Machine::find_gpu, Field>;

template <auto Field>
constexpr AttributeGetter read_uplink_field = read_component_field<&Machine::find_uplink, Field>;

template <auto Field>
AttributeValue read_gpu_spec_field(const Run& run, const std::string& gpu_id) {
    const auto* gpu = run.machine.find_gpu(gpu_id);
    return gpu != nullptr && gpu->spec ? to_attribute_value(*gpu->spec.*Field) : AttributeValue{};
}

template <int LinkMode::* Field>
AttributeValue read_pcie_mode_field(const Run& run, const std::string& component_id) {
    const auto* link = run.machine.find_uplink(component_id);
    if (link == nullptr) {
        return {};
    }
    if (link->loaded_mode.is_known()) {
        return to_attribute_value(link->loaded_mode.*Field);
    }
    // An idle GPU's link may be in a power-saving state, which does not predict the link's mode
    // under load.
    const bool is_out_of_power_saving = link->idle_mode.*Field >= link->max_mode.*Field ||
                                        link->is_degraded() ||
                                        run.machine.find_gpu(component_id) == nullptr;
    return is_out_of_power_saving ? to_attribute_value(link->idle_mode.*Field) : AttributeValue{};
}

AttributeValue count_host_numa_nodes(const Machine& machine) {
    return make_count_value(std::ranges::count_if(
        machine.numa_nodes,
        [](const NumaNode& numa_node) { return numa_node.kind != NumaKind::gpu; }));
}

std::size_t count_package_threads(const Package& cpu) {
    return cpu.cpus.size();
}

std::size_t compute_last_level_cache_bytes(const Package& cpu) {
    std::map<int, std::size_t> bytes_by_level{{0, 0}};
    for (const auto& cache : cpu.caches) {
        bytes_by_level[cache.level] += cache.instance_bytes * cache.instance_count;
    }
    return bytes_by_level.rbegin()->second;
}

std::string format_numa_kind(const NumaNode& numa_node) {
    return to_upper_case(get_name(numa_node.kind));
}

AttributeValue get_numa_memory_size(const NumaNode& numa_node) {
    return numa_node.kind == NumaKind::empty ? make_count_value(0)
                                             : to_attribute_value(numa_node.capacity_bytes);
}

AttributeValue get_gpu_power_limit(const Run& run, const std::string& gpu_id) {
    return {find_power_limit_watts(run, gpu_id)};
}

/// Returns an unknown value for a GPU without a UUID, which the vendor's library did not describe.
AttributeValue count_gpu_partitions(const Gpu& gpu) {
    return gpu.uuid.empty() ? AttributeValue{} : make_count_value(gpu.partitions.size());
}

AttributeValue count_all_gpu_links(const Run& run, const std::string& gpu_id) {
    return make_count_value(run.machine.count_gpu_links(gpu_id));
}

AttributeValue count_queried_gpu_links(const Run& run, const std::string& gpu_id) {
    const auto* gpu = run.machine.find_gpu(gpu_id);
    if (gpu == nullptr || gpu->uuid.empty()) {
        return {};
    }
    double link_count = 0;
    for (const auto& link : run.machine.links) {
        if (!link.has_endpoint(gpu_id) ||
            (link.kind != LinkKind::nvlink && link.kind != LinkKind::xgmi)) {
            continue;
        }
        if (link.origin == LinkOrigin::hardware) {
            link_count += link.max_mode.lane_count;
        } else if (run.machine.find_package(link.endpoint_a) == nullptr) {
            return {};
        }
    }
    return {link_count};
}

std::optional<double> get_fastest_port_rate(const PciDevice& nic) {
    std::optional<double> max_gigabits_per_second;
    bool has_active_port = false;
    for (const auto& port : nic.ports) {
        if (is_port_up(port)) {
            has_active_port = true;
            max_gigabits_per_second = std::max(max_gigabits_per_second, port.gigabits_per_second);
        }
    }
    return has_active_port || nic.ports.empty() ? max_gigabits_per_second : 0;
}

AttributeValue make_pcie_mode_value(LinkMode mode) {
    return mode.is_known()
               ? AttributeValue{compute_pcie_peak(mode), describe_link(LinkKind::pcie, mode)}
               : AttributeValue{};
}

AttributeValue get_loaded_pcie_mode(const Link& link) {
    return make_pcie_mode_value(link.loaded_mode);
}

AttributeValue get_effective_pcie_mode(const Link& link) {
    return make_pcie_mode_value(link.loaded_mode.is_known() ? link.loaded_mode : link.max_mode);
}

constexpr auto make_attribute_table() {
    using enum AttributeId;
    using enum AttributeUnit;
    return std::to_array<AttributeDescriptor>({
        {cpu_count, "CPU count", count, count_components<&Machine::packages>},
        {gpu_count, "GPU count", count, count_components<&Machine::gpus>},
        {nic_count, "NIC count", count, count_components<&Machine::nics>},
        {drive_count, "drive count", count, count_components<&Machine::drives>},
        {numa_node_count, "NUMA node count", count, read_machine_field<count_host_numa_nodes>},
        {host_memory, "host memory", bytes, read_machine_field<&Machine::get_host_memory_bytes>},

        {cpu_model, "model", text, read_cpu_field<&Package::model>},
        {core_count, "core count", count, read_cpu_field<&Package::core_count>},
        {thread_count, "hardware thread count", count, read_cpu_field<count_package_threads>},
        {last_level_cache, "last-level cache", bytes,
         read_cpu_field<compute_last_level_cache_bytes>},

        {numa_kind, "memory type", text,
         read_component_field<&Machine::find_numa_node, format_numa_kind>},
        {numa_memory, "memory size", bytes,
         read_component_field<&Machine::find_numa_node, get_numa_memory_size>},

        {gpu_model, "model", text, read_gpu_field<&Gpu::name>},
        {gpu_uuid, "UUID", text, read_gpu_field<&Gpu::uuid>},
        {gpu_serial, "serial number", text, read_gpu_field<&Gpu::serial>},
        {gpu_firmware, "firmware", text, read_gpu_field<&Gpu::firmware_version>},
        {gpu_memory, "memory size", bytes, read_gpu_field<&Gpu::memory_bytes>},
        {gpu_runtime_memory, "usable memory size", bytes,
         read_gpu_spec_field<&GpuSpec::memory_bytes>},
        {gpu_power_limit, "power limit", watts, get_gpu_power_limit},
        {gpu_partition_count, "partition count", count, read_gpu_field<count_gpu_partitions>},
        {gpu_link_count, "active link count", count, count_all_gpu_links},
        {gpu_queried_link_count, "active link count", count, count_queried_gpu_links},
        {sm_count, "SM count", count, read_gpu_spec_field<&GpuSpec::sm_count>},
        {blocks_per_sm, "blocks per SM", count, read_gpu_spec_field<&GpuSpec::blocks_per_sm>},
        {shared_memory_per_sm, "shared memory per SM", bytes,
         read_gpu_spec_field<&GpuSpec::shared_bytes_per_sm>},
        {registers_per_sm, "registers per SM", count,
         read_gpu_spec_field<&GpuSpec::registers_per_sm>},
        {gpu_l2_cache, "L2 cache", bytes, read_gpu_spec_field<&GpuSpec::l2_bytes>},
        {gpu_memory_peak, "peak memory bandwidth", gigabytes_per_second,
         read_gpu_spec_field<&GpuSpec::memory_peak>},
        {fp32_peak, "FP32 peak", gigaflops, read_gpu_spec_field<&GpuSpec::fp32_peak>},
        {fp64_peak, "FP64 peak", gigaflops, read_gpu_spec_field<&GpuSpec::fp64_peak>},

        {device_model, "model", text,
         read_component_field<&Machine::find_nic_or_drive, &PciDevice::name>},
        {nic_port_rate, "port rate", gigabits_per_second,
         read_component_field<&Machine::find_nic_or_drive, get_fastest_port_rate>},

        {pcie_loaded_mode, "PCIe link", text, read_uplink_field<get_loaded_pcie_mode>},
        {pcie_effective_mode, "PCIe link", text, read_uplink_field<get_effective_pcie_mode>},
        {pcie_width, "PCIe link width", count, read_pcie_mode_field<&LinkMode::lane_count>},
        {pcie_generation, "PCIe generation", count, read_pcie_mode_field<&LinkMode::generation>},
        {iommu_mode, "IOMMU mode", text, read_uplink_field<&Link::iommu_mode>},
    });
}

}  // namespace

const AttributeDescriptor& get_attribute_descriptor(AttributeId id) {
    static constexpr auto table = make_attribute_table();
    return table.at(std::ranges::find(table, id, &AttributeDescriptor::id) - table.begin());
}

AttributeValue get_attribute(const Run& run, AttributeId id, const std::string& component_id) {
    return get_attribute_descriptor(id).get_value(run, component_id);
}

std::string get_unit_symbol(AttributeUnit unit) {
    constexpr std::array symbols{"", "", "", "W", "Gb/s", "GB/s", "GFLOP/s"};
    return symbols.at(static_cast<std::size_t>(unit));
}

std::string format_attribute_value(AttributeId id, const AttributeValue& value) {
    if (!value.number || !value.text.empty()) {
        return value.text;
    }
    const auto unit = get_attribute_descriptor(id).unit;
    if (unit == AttributeUnit::bytes) {
        // The largest sizes round up to 2^64 as a double, which does not convert back.
        return format_size(static_cast<std::size_t>(std::min(*value.number, 0x1p63)));
    }
    return unit == AttributeUnit::count
               ? fmt::format("{:.0f}", *value.number)
               : fmt::format("{:g} {}", *value.number, get_unit_symbol(unit));
}

bool is_driver_version_key(std::string_view version_key) {
    return version_key.ends_with("_driver");
}

}  // namespace linkmeter
