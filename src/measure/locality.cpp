#include "measure/locality.hpp"

#include <algorithm>
#include <stdexcept>

namespace linkmeter {

std::vector<const NumaNode*> list_usable_memory_nodes(const Machine& machine) {
    std::vector<const NumaNode*> numa_nodes;
    for (const auto& numa_node : machine.numa_nodes) {
        if (numa_node.is_allowed && is_host_memory(numa_node)) {
            numa_nodes.push_back(&numa_node);
        }
    }
    return numa_nodes;
}

const NumaNode& find_nearest_memory_node(const Machine& machine, const Gpu& gpu) {
    const auto numa_nodes = list_usable_memory_nodes(machine);
    if (numa_nodes.empty()) {
        throw std::runtime_error("no NUMA node with host memory is allocated to the job");
    }
    const auto* gpu_numa_node =
        gpu.numa_node_ids.empty() ? nullptr : machine.find_numa_node(gpu.numa_node_ids.front());
    return **std::ranges::max_element(numa_nodes, {}, [&](const NumaNode* numa_node) {
        return std::array{
            std::ranges::count(gpu.numa_node_ids, numa_node->id) > 0,
            gpu_numa_node != nullptr && numa_node->package_id == gpu_numa_node->package_id,
            !numa_node->allowed_cores.empty()};
    });
}

CpuSet find_nearest_cores(const Machine& machine, const NumaNode& numa_node) {
    if (!numa_node.allowed_cores.empty()) {
        return numa_node.allowed_cores;
    }
    CpuSet package_cores;
    CpuSet all_cores;
    for (const auto& other_numa_node : machine.numa_nodes) {
        for (const int core : other_numa_node.allowed_cores.ids) {
            all_cores.ids.push_back(core);
            if (other_numa_node.package_id == numa_node.package_id) {
                package_cores.ids.push_back(core);
            }
        }
    }
    auto cores = package_cores.empty() ? all_cores : package_cores;
    std::ranges::sort(cores.ids);
    return cores;
}

}  // namespace linkmeter
