#include "analysis/advice/nic_assignment.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/advice/cpu_assignment.hpp"

#include "topology/routes.hpp"

namespace linkmeter {
namespace {

template <class Scorer>
Nics filter_best_nics(Nics nics, const Scorer& compute_score) {
    if (!nics.empty()) {
        const auto best_score = compute_score(std::ranges::max(nics, {}, compute_score));
        std::erase_if(nics, [&](const PciDevice* nic) { return compute_score(nic) < best_score; });
    }
    return nics;
}

Nics find_nearest_nics(const Machine& machine, const Nics& nics, const std::string& component_id,
                       const PreferredNumaNodes& preferred_numa_nodes) {
    const auto component_path = find_pcie_links_to_host(machine, component_id);
    const auto get_package_id = [&](const std::vector<std::string>& numa_node_ids) {
        const auto* numa_node =
            numa_node_ids.empty() ? nullptr : machine.find_numa_node(numa_node_ids.front());
        return numa_node != nullptr ? numa_node->package_id : "";
    };
    return filter_best_nics(nics, [&](const PciDevice* nic) {
        const auto nic_path = find_pcie_links_to_host(machine, nic->id);
        const auto shared_link_count = std::ranges::count_if(nic_path, [&](const Link* link) {
            return std::ranges::count(component_path, link) > 0;
        });
        const bool is_same_numa_node =
            std::ranges::find_first_of(preferred_numa_nodes, nic->numa_node_ids) !=
            preferred_numa_nodes.end();
        const bool is_same_host_bridge =
            !nic_path.empty() && !component_path.empty() &&
            nic_path.back()->host_bridge_id == component_path.back()->host_bridge_id;
        return std::tuple(
            shared_link_count, is_same_numa_node, is_same_numa_node && is_same_host_bridge,
            get_package_id(preferred_numa_nodes) == get_package_id(nic->numa_node_ids));
    });
}

}  // namespace

Nics assign_nics_to_gpu(const Machine& machine, const Gpu& gpu) {
    const auto job_nics = select_job_nics(machine);
    const auto nearest_nics = find_nearest_nics(machine, job_nics, gpu.id, gpu.numa_node_ids);
    std::size_t gpu_slice_index = 0;
    std::size_t other_gpu_count = 0;
    for (const auto& other_gpu : machine.gpus) {
        if (other_gpu.id == gpu.id) {
            gpu_slice_index = other_gpu_count;
        } else if (other_gpu.state != GpuState::display &&
                   find_nearest_nics(machine, job_nics, other_gpu.id, other_gpu.numa_node_ids) ==
                       nearest_nics) {
            ++other_gpu_count;
        }
    }
    return get_slice(nearest_nics, gpu_slice_index, other_gpu_count + 1);
}

Nics find_nics_near_numa_node(const Machine& machine, const NumaNode& numa_node) {
    return find_nearest_nics(machine, select_job_nics(machine), numa_node.id, {numa_node.id});
}

}  // namespace linkmeter
