#include <algorithm>
#include <cmath>
#include <set>

#include "topology/gpu_descriptions.hpp"
#include "topology/gpu_models.hpp"
#include "topology/hwloc_tree.hpp"
#include "topology/inferred_links.hpp"

namespace linkmeter {
namespace {

/// An hwloc bandwidth matrix. Its objects are any mix of GPUs, packages and switches.
struct BandwidthMatrix {
    std::vector<hwloc_obj_t> objects;
    std::vector<hwloc_uint64_t> megabytes_per_second;

    /// Returns the GB/s between objects `i` and `j`, or 0 if `i` equals `j`. It uses the larger of
    /// the two symmetric entries, because some files fill only one triangle of the matrix.
    [[nodiscard]] double get_peak_bandwidth(std::size_t i, std::size_t j) const {
        const auto size = objects.size();
        const auto larger_value =
            std::max(megabytes_per_second[(i * size) + j], megabytes_per_second[(j * size) + i]);
        return i == j ? 0 : static_cast<double>(larger_value) / 1000;
    }
};

BandwidthMatrix read_bandwidth_matrix(const HwlocTree& tree, const char* name) {
    unsigned matrix_count = 1;
    hwloc_distances_s* distances = nullptr;
    if (hwloc_distances_get_by_name(tree.topology, name, &matrix_count, &distances, 0) != 0 ||
        matrix_count == 0) {
        return {};
    }
    const std::size_t size = distances->nbobjs;
    BandwidthMatrix matrix{
        .objects = {distances->objs, distances->objs + size},
        .megabytes_per_second = {distances->values, distances->values + (size * size)}};
    hwloc_distances_release(tree.topology, distances);
    return matrix;
}

const Gpu* find_gpu_for_object(const Machine& machine, hwloc_obj_t object) {
    while (object != nullptr && object->type == HWLOC_OBJ_OS_DEVICE) {
        object = object->parent;
    }
    if (object == nullptr || object->type != HWLOC_OBJ_PCI_DEVICE) {
        return nullptr;
    }
    const auto found = std::ranges::find(machine.gpus, get_bus_id(object), &Gpu::bus_id);
    return found == machine.gpus.end() ? nullptr : &*found;
}

std::vector<GpuLinkDescription> read_gpu_nvlinks(const Gpu& gpu, std::size_t row,
                                                 const BandwidthMatrix& matrix,
                                                 const Machine& machine) {
    const auto* model = find_gpu_model(gpu.vendor_device_id);
    const double link_peak_bandwidth = model != nullptr ? model->link_peak_bandwidth : 0;
    std::vector<GpuLinkDescription> links;
    for (std::size_t column = 0; column < matrix.objects.size(); ++column) {
        auto* peer = matrix.objects[column];
        const double peak_bandwidth = matrix.get_peak_bandwidth(row, column);
        if (peak_bandwidth == 0 || peer == nullptr) {
            continue;
        }
        constexpr double max_link_count = 1000;  // prevents int overflow on a corrupt value
        const double link_count =
            link_peak_bandwidth > 0 ? std::min(peak_bandwidth / link_peak_bandwidth, max_link_count)
                                    : 0;
        GpuLinkDescription link{.link_count = static_cast<int>(std::lround(link_count)),
                                .peak_bandwidth = peak_bandwidth};
        if (const auto* peer_gpu = find_gpu_for_object(machine, peer)) {
            link.peer_bus_id = peer_gpu->bus_id;
        } else if (peer->type == HWLOC_OBJ_PCI_DEVICE) {
            link.peer_kind = LinkPeerKind::nvswitch;
        } else if (hwloc_obj_type_is_io(peer->type) == 0) {
            link.peer_kind = LinkPeerKind::host;
        }
        links.push_back(link);
    }
    return links;
}

void add_nvlinks(Machine& machine, const HwlocTree& tree) {
    const auto matrix = read_bandwidth_matrix(tree, "NVLinkBandwidth");
    std::vector<GpuDescription> descriptions;
    for (std::size_t row = 0; row < matrix.objects.size(); ++row) {
        if (const auto* gpu = find_gpu_for_object(machine, matrix.objects[row])) {
            descriptions.push_back(
                {.bus_id = gpu->bus_id, .links = read_gpu_nvlinks(*gpu, row, matrix, machine)});
        }
    }
    for (auto* numa_object : tree.get_objects(HWLOC_OBJ_NUMANODE)) {
        if (const auto bus_id = get_hwloc_info(numa_object, "PCIBusID");
            std::ranges::count(machine.gpus, bus_id, &Gpu::bus_id) > 0) {
            descriptions.push_back({.bus_id = bus_id, .memory_numa_index = numa_object->os_index});
        }
    }
    merge_gpu_descriptions(machine, descriptions, LinkOrigin::file);
}

/// A hive is a set of AMD GPUs connected by xGMI. hwloc writes the same placeholder bandwidth for
/// every pair in a hive, directly linked or not, so the matrix gives only reachability. The GPUs of
/// a hive that have no inferred xGMI link are connected through a fabric of unknown wiring.
void add_xgmi_hives(Machine& machine, const HwlocTree& tree) {
    const auto matrix = read_bandwidth_matrix(tree, "XGMIBandwidth");
    const auto is_gpu_without_xgmi_link = [&](const Gpu* gpu) {
        return gpu != nullptr && std::ranges::none_of(machine.links, [&](const Link& link) {
                   return link.kind == LinkKind::xgmi && link.has_endpoint(gpu->id);
               });
    };
    for (std::size_t row = 0; row < matrix.objects.size(); ++row) {
        std::set<std::string> hive_gpu_ids;
        for (std::size_t column = 0; column < matrix.objects.size(); ++column) {
            const auto* gpu = find_gpu_for_object(machine, matrix.objects[column]);
            if ((column == row || matrix.get_peak_bandwidth(row, column) > 0) &&
                is_gpu_without_xgmi_link(gpu)) {
                hive_gpu_ids.insert(gpu->id);
            }
        }
        add_unknown_fabric(machine, {hive_gpu_ids.begin(), hive_gpu_ids.end()}, LinkKind::xgmi,
                           LinkOrigin::file);
    }
}

}  // namespace

void add_link_matrices(Machine& machine, const HwlocTree& tree) {
    add_nvlinks(machine, tree);
    add_xgmi_hives(machine, tree);
}

}  // namespace linkmeter
