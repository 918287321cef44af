#pragma once

#include <numeric>
#include <vector>

#include "probes/probe_table.hpp"
#include "util/units.hpp"

namespace linkmeter {

inline CpuSet make_cpu_range(int first_cpu, int cpu_count) {
    CpuSet cpus{std::vector<int>(cpu_count)};
    std::iota(cpus.ids.begin(), cpus.ids.end(), first_cpu);
    return cpus;
}

/// Two packages. Each NUMA node has eight cores and two 32 MiB L3 caches.
inline Machine make_chiplet_machine(int numa_node_count) {
    Machine machine;
    const int cores_per_package = numa_node_count * 4;
    for (const int i : {0, 1}) {
        auto& package = machine.packages.emplace_back(
            Package{.id = "cpu" + std::to_string(i),
                    .core_count = cores_per_package,
                    .cpus = make_cpu_range(i * cores_per_package, cores_per_package),
                    .caches = {{1, 32 * KiB, cores_per_package},
                               {2, MiB, cores_per_package},
                               {3, 32 * MiB, cores_per_package / 4}}});
        for (int first_core = 0; first_core < cores_per_package; first_core += 4) {
            package.cpus_by_last_level_cache.push_back(
                make_cpu_range((i * cores_per_package) + first_core, 4));
        }
    }
    for (int i = 0; i < numa_node_count; ++i) {
        machine.numa_nodes.push_back({.id = "numa" + std::to_string(i),
                                      .capacity_bytes = 64 * GiB,
                                      .package_id = machine.packages[2 * i / numa_node_count].id,
                                      .cpus = make_cpu_range(8 * i, 8),
                                      .allowed_cores = make_cpu_range(8 * i, 8)});
    }
    return machine;
}

inline std::vector<Result> plan_host_memory_results(const Machine& machine,
                                                    const Request& request) {
    std::vector<Result> results;
    for (const auto& planned_case : plan_host_memory(machine, request)) {
        results.insert(results.end(), planned_case.results.begin(), planned_case.results.end());
    }
    return results;
}

}  // namespace linkmeter
