#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

enum class LinkPeerKind : std::uint8_t { gpu, nvswitch, host };

/// The active links from a GPU to one peer. If several entries have the same peer, their link
/// counts and peak bandwidths are summed.
struct GpuLinkDescription {
    LinkKind kind = LinkKind::nvlink;
    LinkPeerKind peer_kind = LinkPeerKind::gpu;
    std::string peer_bus_id;  ///< set only if `peer_kind` is `gpu`
    int link_count = 1;
    std::optional<double> peak_bandwidth;  ///< theoretical GB/s per direction, of all links
};

/// One physical GPU as described by the vendor's management library (NVML or ROCm SMI) or by a
/// topology file. merge_gpu_descriptions copies these fields into the Machine.
struct GpuDescription {
    std::string bus_id;  ///< empty if the library could not read the PCI bus id
    std::string name;
    std::string uuid;
    std::vector<GpuPartition> partitions;
    std::string process_description;
    Vendor vendor = Vendor::other;
    std::string serial;
    std::string firmware_version;
    std::size_t memory_bytes = 0;
    /// The OS index of the NUMA node that represents this GPU's memory, on POWER9 and Grace.
    std::optional<int> memory_numa_index;
    int nvlink_port_count = 0;
    /// nullopt if the links could not be read; empty if the GPU has none.
    std::optional<std::vector<GpuLinkDescription>> links;
    /// The name of the library call that failed and the library's message; empty if no call failed.
    /// Fields that were read before the failure remain valid.
    std::string error_message;
    /// The failed call indicates that the GPU has fallen off the PCI bus or needs a reset.
    bool is_lost = false;
    /// The query failed because MIG is enabled but the library lists no MIG instance.
    bool is_mig_without_instances = false;
};

}  // namespace linkmeter
