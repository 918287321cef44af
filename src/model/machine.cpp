#include "model/machine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/text.hpp"

namespace linkmeter {
namespace {

template <class Component>
const Component* find_by_id(const std::vector<Component>& components, std::string_view id) {
    const auto found = std::ranges::find(components, id, &Component::id);
    return found == components.end() ? nullptr : &*found;
}

}  // namespace

std::string format_bus_id(unsigned domain, unsigned bus, unsigned device, unsigned function) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

int NumaNode::get_os_index() const {
    constexpr std::string_view prefix = "numa";
    return id.starts_with(prefix) ? parse_number<int>(id.substr(prefix.size())).value_or(-1) : -1;
}

bool is_host_memory(const NumaNode& numa_node) {
    return numa_node.kind != NumaKind::gpu && numa_node.kind != NumaKind::empty;
}

std::string describe_gpu_processes(const Gpu& gpu) {
    const auto busy_partition = std::ranges::find_if(
        gpu.partitions,
        [](const GpuPartition& partition) { return !partition.process_description.empty(); });
    if (gpu.process_description.empty() && busy_partition != gpu.partitions.end()) {
        return busy_partition->process_description;
    }
    return gpu.process_description.empty() && gpu.state == GpuState::busy ? "another process"
                                                                          : gpu.process_description;
}

std::string describe_blocking_gpu_processes(const Gpu& gpu) {
    const auto& partitions = gpu.partitions;
    const bool has_free_partition =
        std::ranges::count(partitions, "", &GpuPartition::process_description) > 0;
    return partitions.empty() || has_free_partition ? gpu.process_description
                                                    : partitions.front().process_description;
}

const Package* Machine::find_package(std::string_view id) const {
    return find_by_id(packages, id);
}

const PciDevice* Machine::find_nic_or_drive(std::string_view id) const {
    const auto* nic = find_by_id(nics, id);
    return nic != nullptr ? nic : find_by_id(drives, id);
}

const Switch* Machine::find_switch(std::string_view id) const {
    return find_by_id(switches, id);
}

const Link* Machine::find_uplink(std::string_view id) const {
    const auto found = std::ranges::find_if(links, [&](const Link& link) {
        return link.kind == LinkKind::pcie && link.endpoint_b == id;
    });
    return found == links.end() ? nullptr : &*found;
}

const Gpu* Machine::find_gpu(std::string_view id) const {
    return find_by_id(gpus, id);
}

const NumaNode* Machine::find_numa_node(std::string_view id) const {
    return find_by_id(numa_nodes, id);
}

int Machine::count_gpu_links(std::string_view gpu_id) const {
    int count = 0;
    for (const auto& link : links) {
        count +=
            link.kind != LinkKind::pcie && link.has_endpoint(gpu_id) ? link.max_mode.lane_count : 0;
    }
    return count;
}

int Machine::count_cores() const {
    int count = 0;
    for (const auto& package : packages) {
        count += package.core_count;
    }
    return count;
}

std::size_t Machine::get_host_memory_bytes() const {
    std::size_t bytes = 0;
    for (const auto& numa_node : numa_nodes) {
        bytes += is_host_memory(numa_node) ? numa_node.capacity_bytes : 0;
    }
    return bytes;
}

}  // namespace linkmeter
