#include "topology/gpu_descriptions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "topology/gpu_models.hpp"
#include "topology/inferred_links.hpp"

namespace linkmeter {
namespace {

Gpu* find_gpu_by_bus_id(Machine& machine, const std::string& bus_id) {
    const auto found = std::ranges::find(machine.gpus, bus_id, &Gpu::bus_id);
    return found == machine.gpus.end() ? nullptr : &*found;
}

/// Adds a GPU that the vendor's library lists but that is not visible on the PCI bus.
void add_unlisted_gpu(Machine& machine, const GpuDescription& description) {
    Gpu gpu{.id = fmt::format("gpu{}", machine.gpus.size()),
            .bus_id = description.bus_id,
            .vendor = description.vendor};
    for (const auto& numa_node : machine.numa_nodes) {
        if (numa_node.kind == NumaKind::dram) {
            gpu.numa_node_ids.push_back(numa_node.id);
        }
    }
    for (const auto& package : machine.packages) {
        machine.links.push_back(
            {.endpoint_a = package.id, .endpoint_b = gpu.id, .origin = LinkOrigin::inferred});
    }
    machine.gpus.push_back(std::move(gpu));
}

void copy_described_attributes(Gpu& gpu, const GpuDescription& description) {
    const auto update_field = []<class T>(T& field, const T& described_value) {
        if (described_value != T{}) {
            field = described_value;
        }
    };
    update_field(gpu.name, description.name);
    update_field(gpu.uuid, description.uuid);
    update_field(gpu.serial, description.serial);
    update_field(gpu.firmware_version, description.firmware_version);
    update_field(gpu.memory_bytes, description.memory_bytes);
    update_field(gpu.nvlink_port_count, description.nvlink_port_count);
    update_field(gpu.partitions, description.partitions);
    gpu.process_description = description.process_description;
    gpu.telemetry_error = description.error_message;
    if (description.is_lost) {
        gpu.state = GpuState::broken;
        gpu.reason = {ReasonCode::other, description.error_message};
    }
}

void attach_gpu_memory(Machine& machine, const Gpu& gpu, int numa_index, LinkOrigin origin) {
    const auto numa_node =
        std::ranges::find(machine.numa_nodes, numa_index, &NumaNode::get_os_index);
    if (numa_node == machine.numa_nodes.end() || !numa_node->cpus.empty()) {
        return;
    }
    numa_node->kind = NumaKind::gpu;
    numa_node->package_id = get_gpu_package_id(machine, gpu);
    std::erase_if(machine.links,
                  [&](const Link& link) { return link.has_endpoint(numa_node->id); });
    machine.links.push_back({.endpoint_a = gpu.id,
                             .endpoint_b = numa_node->id,
                             .kind = LinkKind::memory,
                             .origin = origin});
    for (auto& other_gpu : machine.gpus) {
        std::erase(other_gpu.numa_node_ids, numa_node->id);
    }
}

/// Returns an empty id if the peer is a GPU that is not in `machine`.
std::string resolve_peer_id(Machine& machine, const Gpu& gpu, const GpuLinkDescription& link) {
    if (link.peer_kind == LinkPeerKind::gpu) {
        const auto* peer = find_gpu_by_bus_id(machine, link.peer_bus_id);
        return peer != nullptr && peer != &gpu ? peer->id : "";
    }
    return link.peer_kind == LinkPeerKind::host ? get_gpu_package_id(machine, gpu)
                                                : get_or_add_nvswitch(machine);
}

void replace_inferred_links(Machine& machine, const Gpu& gpu,
                            const std::vector<GpuLinkDescription>& link_descriptions,
                            LinkOrigin origin) {
    const auto* model = find_gpu_model(gpu.vendor_device_id);
    std::map<std::string, Link> links_by_peer_id;
    for (auto link_description : link_descriptions) {
        const auto peer_id = resolve_peer_id(machine, gpu, link_description);
        if (peer_id.empty()) {
            continue;
        }
        // Older amdgpu drivers report the MI200's 50 GB/s for every xGMI link, so the peak
        // bandwidth of the GPU model is used if it is higher.
        if (link_description.kind == LinkKind::xgmi &&
            link_description.peer_kind == LinkPeerKind::gpu && model != nullptr) {
            link_description.peak_bandwidth =
                std::max(link_description.peak_bandwidth.value_or(0),
                         link_description.link_count * model->link_peak_bandwidth);
        }
        const bool is_host_link = link_description.peer_kind == LinkPeerKind::host;
        const Link initial_link{.endpoint_a = is_host_link ? peer_id : gpu.id,
                                .endpoint_b = is_host_link ? gpu.id : peer_id,
                                .kind = link_description.kind,
                                .origin = origin};
        auto& link = links_by_peer_id.try_emplace(peer_id, initial_link).first->second;
        link.max_mode.lane_count += link_description.link_count;
        if (link_description.peak_bandwidth > 0) {
            link.peak_bandwidth =
                link.peak_bandwidth.value_or(0) + *link_description.peak_bandwidth;
        }
    }
    // Remove the GPU's inferred links, except inferred xGMI and C2C links to the CPU: ROCm SMI
    // never lists those, and older NVML versions do not list C2C.
    std::erase_if(machine.links, [&](const Link& link) {
        const bool is_undescribed_host_link = link.kind != LinkKind::nvlink &&
                                              machine.find_package(link.endpoint_a) != nullptr &&
                                              !links_by_peer_id.contains(link.endpoint_a);
        return link.has_endpoint(gpu.id) && link.origin == LinkOrigin::inferred &&
               link.kind != LinkKind::pcie && !is_undescribed_host_link;
    });
    for (auto& [peer_id, link] : links_by_peer_id) {
        // Both GPUs of a link describe it, so add the link only once.
        if (std::ranges::none_of(machine.links, [&, &new_link = link](const Link& existing_link) {
                return existing_link.kind == new_link.kind &&
                       existing_link.has_endpoint(new_link.endpoint_a) &&
                       existing_link.has_endpoint(new_link.endpoint_b);
            })) {
            machine.links.push_back(std::move(link));
        }
    }
}

/// The telemetry library returns no bus id for a GPU that it cannot open. If a vendor has as many
/// such failures as GPUs without a description, the failures are assigned to those GPUs in order.
/// Returns the error messages of the failures that could not be assigned.
std::vector<std::string> assign_errors_to_gpus(Machine& machine,
                                               const std::vector<GpuDescription>& descriptions) {
    std::vector<std::string> unattributed_errors;
    for (const auto vendor : {Vendor::nvidia, Vendor::amd, Vendor::other}) {
        auto failures = descriptions;
        std::erase_if(failures, [&](const GpuDescription& description) {
            return description.vendor != vendor || !description.bus_id.empty();
        });
        std::vector<Gpu*> undescribed_gpus;
        for (auto& gpu : machine.gpus) {
            if (gpu.vendor == vendor && gpu.state == GpuState::present &&
                std::ranges::count(descriptions, gpu.bus_id, &GpuDescription::bus_id) == 0) {
                undescribed_gpus.push_back(&gpu);
            }
        }
        for (std::size_t i = 0; i < failures.size(); ++i) {
            if (failures.size() == undescribed_gpus.size()) {
                copy_described_attributes(*undescribed_gpus[i], failures[i]);
            } else {
                unattributed_errors.push_back(failures[i].error_message);
            }
        }
    }
    return unattributed_errors;
}

}  // namespace

std::vector<std::string> merge_gpu_descriptions(Machine& machine,
                                                const std::vector<GpuDescription>& descriptions,
                                                LinkOrigin origin) {
    for (const auto& description : descriptions) {
        if (!description.bus_id.empty() &&
            find_gpu_by_bus_id(machine, description.bus_id) == nullptr) {
            add_unlisted_gpu(machine, description);
        }
    }
    for (const auto& description : descriptions) {
        auto* gpu =
            description.bus_id.empty() ? nullptr : find_gpu_by_bus_id(machine, description.bus_id);
        if (gpu == nullptr) {
            continue;
        }
        copy_described_attributes(*gpu, description);
        if (description.memory_numa_index) {
            attach_gpu_memory(machine, *gpu, *description.memory_numa_index, origin);
        }
        if (description.links) {
            replace_inferred_links(machine, *gpu, *description.links, origin);
        }
    }
    std::erase_if(machine.switches, [&](const Switch& switch_device) {
        return std::ranges::none_of(
            machine.links, [&](const Link& link) { return link.has_endpoint(switch_device.id); });
    });
    return assign_errors_to_gpus(machine, descriptions);
}

}  // namespace linkmeter
