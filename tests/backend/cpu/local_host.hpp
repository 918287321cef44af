#pragma once

#include <sched.h>

#include <memory>
#include <string>

#include "backend/cpu/cpu.hpp"
#include "topology/placement.hpp"

namespace linkmeter {

/// The NUMA node that the test runs on, with all CPUs of the process's affinity mask.
inline NumaNode get_current_numa_node() {
    unsigned numa_node_number = 0;
    getcpu(nullptr, &numa_node_number);
    NumaNode numa_node{.id = "numa" + std::to_string(numa_node_number), .package_id = "cpu0"};
    cpu_set_t allowed_cpus;
    sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus);
    for (int cpu_id = 0; cpu_id < CPU_SETSIZE; ++cpu_id) {
        if (CPU_ISSET(cpu_id, &allowed_cpus)) {
            numa_node.cpus.ids.push_back(cpu_id);
        }
    }
    numa_node.allowed_cores = numa_node.cpus.take_first(2);
    return numa_node;
}

struct LocalHost {
    NumaNode numa_node = get_current_numa_node();
    std::unique_ptr<Placement> placement = make_placement();
    std::unique_ptr<Cpu> cpu = make_cpu(*placement);
};

}  // namespace linkmeter
