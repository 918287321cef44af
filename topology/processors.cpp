#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "topology/gpu_models.hpp"
#include "topology/hwloc_tree.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

std::string format_numa_id(unsigned numa_index) {
    return fmt::format("numa{}", numa_index);
}

bool is_cpu_subset(hwloc_obj_t inner, hwloc_obj_t outer) {
    return hwloc_bitmap_iszero(inner->cpuset) == 0 &&
           hwloc_bitmap_isincluded(inner->cpuset, outer->cpuset) != 0;
}

void add_caches(Package& package, const HwlocTree& tree, hwloc_obj_t object) {
    for (const auto type : {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE,
                            HWLOC_OBJ_L4CACHE, HWLOC_OBJ_L5CACHE}) {
        std::map<std::size_t, int> cache_counts_by_size;
        std::vector<CpuSet> cpus_by_cache;
        for (auto* cache : tree.get_objects(type)) {
            if (is_cpu_subset(cache, object)) {
                ++cache_counts_by_size[cache->attr->cache.size];
                cpus_by_cache.push_back(to_cpu_set(cache->cpuset));
            }
        }
        for (const auto& [bytes, count] : cache_counts_by_size) {
            package.caches.push_back({.level = type - HWLOC_OBJ_L1CACHE + 1,
                                      .instance_bytes = bytes,
                                      .instance_count = count});
        }
        if (!cpus_by_cache.empty()) {
            package.cpus_by_last_level_cache = std::move(cpus_by_cache);
        }
    }
}

void add_packages(Machine& machine, const HwlocTree& tree) {
    auto* root = hwloc_get_root_obj(tree.topology);
    auto objects = tree.get_objects(HWLOC_OBJ_PACKAGE);
    if (objects.empty()) {
        objects.push_back(root);
    }
    const auto cores = tree.get_objects(HWLOC_OBJ_CORE);
    for (auto* object : objects) {
        const auto model = get_hwloc_info(object, "CPUModel");
        Package package{.id = fmt::format("cpu{}", machine.packages.size()),
                        .model = model.empty() ? get_hwloc_info(root, "CPUModel") : model,
                        .core_count = static_cast<int>(std::ranges::count_if(
                            cores, [&](hwloc_obj_t core) { return is_cpu_subset(core, object); })),
                        .cpus = to_cpu_set(object->cpuset)};
        add_caches(package, tree, object);
        for (auto* core : cores) {
            if (package.core_count < package.cpus.size() && is_cpu_subset(core, object)) {
                package.cpus_by_core.push_back(to_cpu_set(core->cpuset));
            }
        }
        // With more than two sockets the wiring is not discoverable, so a full mesh is inferred.
        for (const auto& previous_package : machine.packages) {
            machine.links.push_back(
                {.endpoint_a = previous_package.id,
                 .endpoint_b = package.id,
                 .kind = LinkKind::socket,
                 .origin = objects.size() > 2 ? LinkOrigin::inferred : tree.get_link_origin()});
        }
        machine.packages.push_back(std::move(package));
    }
}

NumaKind get_labelled_numa_kind(hwloc_obj_t numa_object) {
    const std::string label = numa_object->subtype != nullptr ? numa_object->subtype
                                                              : get_hwloc_info(numa_object, "Type");
    if (label == "GPUMemory") {
        return NumaKind::gpu;
    }
    if (label.starts_with("CXL") || !get_hwloc_info(numa_object, "CXLDevice").empty()) {
        return NumaKind::cxl;
    }
    // SPM is firmware-reserved specific-purpose memory, such as the HBM of a Xeon Max.
    if (label == "HBM" || label == "MCDRAM" || label == "SPM") {
        return NumaKind::hbm;
    }
    return label == "NVM" || get_hwloc_info(numa_object, "DAXType") == "NVM" ? NumaKind::nvm
                                                                             : NumaKind::dram;
}

/// hwloc gives a NUMA node without CPUs the cpuset of the nearest CPUs, so cpusets overlap. This
/// function assigns each CPU to one NUMA node, preferring DRAM and then the smallest cpuset.
std::vector<std::pair<hwloc_obj_t, CpuSet>> assign_cpus_to_numa_nodes(const HwlocTree& tree) {
    auto numa_objects = tree.get_objects(HWLOC_OBJ_NUMANODE);
    std::ranges::sort(numa_objects, {}, [](hwloc_obj_t numa_object) {
        return std::tuple(get_labelled_numa_kind(numa_object) != NumaKind::dram,
                          hwloc_bitmap_weight(numa_object->cpuset), numa_object->os_index);
    });
    std::vector<std::pair<hwloc_obj_t, CpuSet>> cpus_by_numa_object;
    std::set<int> assigned_cpus;
    for (auto* numa_object : numa_objects) {
        auto cpus = to_cpu_set(numa_object->cpuset);
        std::erase_if(cpus.ids, [&](int cpu) { return !assigned_cpus.insert(cpu).second; });
        if (tree.sysfs != nullptr) {
            cpus = tree.sysfs->read_numa_node_cpus(static_cast<int>(numa_object->os_index))
                       .value_or(cpus);
        }
        cpus_by_numa_object.emplace_back(numa_object, cpus);
    }
    return cpus_by_numa_object;
}

/// Older hwloc versions do not label GPU memory. POWER9 numbers the NUMA nodes of GPU memory
/// downward from 255. On Grace, every NUMA node without CPUs is GPU memory.
bool is_unlabelled_gpu_memory(const NumaNode& numa_node, const HwlocTree& tree) {
    constexpr int min_power9_gpu_numa_index = 240;
    const auto is_grace_gpu = [](hwloc_obj_t device) {
        const auto* model = find_gpu_model(get_vendor_device_id(device));
        return model != nullptr && model->board == GpuBoard::grace;
    };
    const auto architecture = get_hwloc_info(hwloc_get_root_obj(tree.topology), "Architecture");
    return numa_node.cpus.empty() &&
           ((architecture.starts_with("ppc64") &&
             numa_node.get_os_index() >= min_power9_gpu_numa_index) ||
            std::ranges::any_of(tree.get_objects(HWLOC_OBJ_PCI_DEVICE), is_grace_gpu));
}

CpuSet select_one_thread_per_core(const HwlocTree& tree, const CpuSet& cpus,
                                  hwloc_const_cpuset_t allocated_cpus) {
    CpuSet threads;
    std::set<hwloc_obj_t> cores;
    for (auto* thread : tree.get_objects(HWLOC_OBJ_PU)) {
        const auto cpu = static_cast<int>(thread->os_index);
        auto* core = hwloc_get_ancestor_obj_by_type(tree.topology, HWLOC_OBJ_CORE, thread);
        if (cpus.contains(cpu) && hwloc_bitmap_isset(allocated_cpus, thread->os_index) != 0 &&
            cores.insert(core != nullptr ? core : thread).second) {
            threads.ids.push_back(cpu);
        }
    }
    std::ranges::sort(threads.ids);
    return threads;
}

void add_numa_nodes(Machine& machine, const HwlocTree& tree, hwloc_const_cpuset_t allocated_cpus) {
    auto* root = hwloc_get_root_obj(tree.topology);
    const auto* allowed_numa_nodes = hwloc_topology_get_allowed_nodeset(tree.topology);
    for (const auto& [object, cpus] : assign_cpus_to_numa_nodes(tree)) {
        const auto package_ids = find_nearest_package_ids(machine, object);
        NumaNode numa_node{
            .id = format_numa_id(object->os_index),
            .kind = get_labelled_numa_kind(object),
            .capacity_bytes = object->attr->numanode.local_memory,
            .package_id = package_ids.size() == 1 ? package_ids.front() : "",
            .cpus = cpus,
            .allowed_cores = select_one_thread_per_core(tree, cpus, allocated_cpus),
            .is_allowed = hwloc_bitmap_isset(allowed_numa_nodes, object->os_index) != 0};
        // Some files contain no memory sizes.
        if (numa_node.capacity_bytes == 0 && root->total_memory > 0) {
            numa_node.kind = NumaKind::empty;
        } else if (numa_node.kind == NumaKind::dram && is_unlabelled_gpu_memory(numa_node, tree)) {
            numa_node.kind = NumaKind::gpu;
        }
        for (const auto& package_id : package_ids) {
            machine.links.push_back({.endpoint_a = package_id,
                                     .endpoint_b = numa_node.id,
                                     .kind = LinkKind::memory,
                                     .origin = tree.get_link_origin()});
        }
        machine.numa_nodes.push_back(std::move(numa_node));
    }
}

/// Adds the online NUMA nodes that hwloc omits. hwloc omits only NVIDIA GPU memory.
void add_hidden_gpu_memory(Machine& machine, const Sysfs& sysfs) {
    for (const int numa_index : sysfs.read_online_numa_indices()) {
        if (machine.find_numa_node(format_numa_id(numa_index)) == nullptr) {
            const auto meminfo = sysfs.read_numa_node_meminfo(numa_index);
            const auto bytes = parse_number_after(meminfo, "MemTotal:").value_or(0) * KiB;
            machine.numa_nodes.push_back({.id = format_numa_id(numa_index),
                                          .kind = bytes > 0 ? NumaKind::gpu : NumaKind::empty,
                                          .capacity_bytes = bytes,
                                          .is_allowed = false});
        }
    }
}

hwloc_obj_t find_ancestor_with_cpus(hwloc_obj_t object) {
    while (object->parent != nullptr &&
           (object->cpuset == nullptr || hwloc_bitmap_iszero(object->cpuset) != 0)) {
        object = object->parent;
    }
    return object;
}

}  // namespace

void add_processors(Machine& machine, const HwlocTree& tree, hwloc_const_cpuset_t allocated_cpus) {
    add_packages(machine, tree);
    add_numa_nodes(machine, tree, allocated_cpus);
    if (tree.sysfs != nullptr) {
        add_hidden_gpu_memory(machine, *tree.sysfs);
    }
    std::ranges::sort(machine.numa_nodes, {}, &NumaNode::get_os_index);
}

std::vector<std::string> find_nearest_package_ids(const Machine& machine, hwloc_obj_t object) {
    const auto* cpus = find_ancestor_with_cpus(object)->cpuset;
    std::vector<std::string> package_ids;
    for (const auto& package : machine.packages) {
        if (std::ranges::any_of(package.cpus.ids,
                                [&](int cpu) { return hwloc_bitmap_isset(cpus, cpu) != 0; })) {
            package_ids.push_back(package.id);
        }
    }
    return package_ids;
}

std::vector<std::string> find_nearest_numa_node_ids(const Machine& machine, hwloc_obj_t object) {
    for (auto* ancestor = find_ancestor_with_cpus(object); ancestor != nullptr;
         ancestor = ancestor->parent) {
        // A NUMA node without CPUs is used only if no NUMA node with CPUs is equally near.
        for (const bool needs_cpus : {true, false}) {
            std::vector<std::string> numa_node_ids;
            for (const auto& numa_node : machine.numa_nodes) {
                if ((numa_node.kind == NumaKind::dram || numa_node.kind == NumaKind::hbm) &&
                    (!needs_cpus || !numa_node.cpus.empty()) &&
                    hwloc_bitmap_isset(ancestor->nodeset, numa_node.get_os_index()) != 0) {
                    numa_node_ids.push_back(numa_node.id);
                }
            }
            if (!numa_node_ids.empty()) {
                return numa_node_ids;
            }
        }
    }
    return {};
}

}  // namespace linkmeter
