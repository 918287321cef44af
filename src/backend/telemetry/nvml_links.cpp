#ifdef LINKMETER_HAS_NVML

#include <algorithm>

#include "backend/telemetry/nvml_api.hpp"

namespace linkmeter {
namespace {

std::vector<NvmlFieldValue> read_field_per_link(const NvmlApi& nvml, nvmlDevice_t device,
                                                unsigned field_id, unsigned link_count) {
    std::vector<NvmlField> fields;
    fields.reserve(link_count);
    for (unsigned link_index = 0; link_index < link_count; ++link_index) {
        fields.push_back({.id = field_id, .link_index = link_index});
    }
    return read_fields(nvml, device, fields);
}

/// NVML reports the signaling rate, such as 26,562 MB/s for a link with a 25 GB/s data rate.
std::optional<double> compute_nvlink_peak(NvmlFieldValue megabytes_per_second) {
    constexpr double max_overhead_ratio = 1.07;
    const double signaling_rate = static_cast<double>(megabytes_per_second.value_or(0)) / 1000;
    for (const double nominal_rate : {20.0, 25.0, 50.0, 100.0}) {
        if (signaling_rate >= nominal_rate && signaling_rate < nominal_rate * max_overhead_ratio) {
            return nominal_rate;
        }
    }
    return signaling_rate > 0 ? std::optional(signaling_rate) : std::nullopt;
}

std::vector<unsigned> list_active_nvlinks(const NvmlApi& nvml, nvmlDevice_t device,
                                          unsigned port_count) {
    const auto states = read_field_per_link(nvml, device, NVML_FI_DEV_NVLINK_GET_STATE, port_count);
    std::vector<unsigned> active_link_indices;
    for (unsigned link_index = 0; link_index < port_count; ++link_index) {
        // The state field is 1 for an active link and 2 for a link in a power-saving state. GPUs
        // before Hopper lack the field, so their links are queried individually.
        auto state = NVML_FEATURE_DISABLED;
        if (states[link_index] ? states[link_index] != NVML_FEATURE_DISABLED
                               : nvml.is_success(nvml.get_nvlink_state(device, link_index, &state),
                                                 "read the NVLink state") &&
                                     state == NVML_FEATURE_ENABLED) {
            active_link_indices.push_back(link_index);
        }
    }
    return active_link_indices;
}

GpuLinkDescription read_remote_end(const NvmlApi& nvml, nvmlDevice_t device, unsigned link_index) {
    constexpr unsigned ibm_vendor_id = 0x1014;
    auto remote_device_type = NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
    if (nvml.is_success(nvml.get_nvlink_peer_type(device, link_index, &remote_device_type),
                        "read the remote end of an NVLink") &&
        remote_device_type == NVML_NVLINK_DEVICE_TYPE_SWITCH) {
        return {.peer_kind = LinkPeerKind::nvswitch};
    }
    nvmlPciInfo_t remote_pci_info{};
    const bool has_remote_pci_info =
        nvml.is_success(nvml.get_nvlink_peer_pci(device, link_index, &remote_pci_info),
                        "read the remote end of an NVLink");
    if (remote_device_type == NVML_NVLINK_DEVICE_TYPE_IBMNPU ||
        (remote_pci_info.pciDeviceId & 0xFFFFU) == ibm_vendor_id) {
        return {.peer_kind = LinkPeerKind::host};
    }
    return {.peer_kind = LinkPeerKind::gpu,
            .peer_bus_id = has_remote_pci_info ? format_nvml_bus_id(remote_pci_info) : ""};
}

void add_nvlinks(const NvmlApi& nvml, nvmlDevice_t device, unsigned port_count,
                 std::vector<GpuLinkDescription>& links) {
    const auto active_link_indices = list_active_nvlinks(nvml, device, port_count);
    if (active_link_indices.empty()) {
        return;
    }
    const auto field_values = read_fields(
        nvml, device,
        {{.id = NVML_FI_DEV_NVLINK_GET_SPEED, .link_index = active_link_indices.front()},
         {.id = NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON},
         {.id = NVML_FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT}});
    const bool are_all_links_to_nvswitch = field_values[2] >= active_link_indices.size();
    for (const unsigned link_index : active_link_indices) {
        links.push_back(are_all_links_to_nvswitch
                            ? GpuLinkDescription{.peer_kind = LinkPeerKind::nvswitch}
                            : read_remote_end(nvml, device, link_index));
        links.back().peak_bandwidth =
            compute_nvlink_peak(field_values[0] > 0U ? field_values[0] : field_values[1]);
    }
}

void add_c2c_links(const NvmlApi& nvml, nvmlDevice_t device, unsigned link_count,
                   std::vector<GpuLinkDescription>& links) {
    const auto states =
        read_field_per_link(nvml, device, NVML_FI_DEV_C2C_LINK_GET_STATUS, link_count);
    const auto speeds =
        read_field_per_link(nvml, device, NVML_FI_DEV_C2C_LINK_GET_MAX_BW, link_count);
    for (unsigned link_index = 0; link_index < link_count; ++link_index) {
        if (states[link_index] == 1U) {
            links.push_back(
                {.kind = LinkKind::c2c,
                 .peer_kind = LinkPeerKind::host,
                 .peak_bandwidth = static_cast<double>(speeds[link_index].value_or(0)) / 1000});
        }
    }
}

}  // namespace

void read_links(const NvmlApi& nvml, nvmlDevice_t device, GpuDescription& gpu_description) {
    const auto link_counts = read_fields(
        nvml, device, {{.id = NVML_FI_DEV_NVLINK_LINK_COUNT}, {.id = NVML_FI_DEV_C2C_LINK_COUNT}});
    if (!link_counts[0] && link_counts[1].value_or(0) == 0) {
        return;
    }
    std::vector<GpuLinkDescription> links;
    add_nvlinks(nvml, device, link_counts[0].value_or(0), links);
    add_c2c_links(nvml, device, link_counts[1].value_or(0), links);
    gpu_description.nvlink_port_count = static_cast<int>(link_counts[0].value_or(0));
    gpu_description.links = std::move(links);
}

}  // namespace linkmeter

#endif
