#include "tests/sim/simulation.hpp"

#include <unistd.h>

#include <algorithm>

namespace linkmeter::sim {

const NumaNode& Simulation::get_thread_numa_node() {
    return *std::ranges::find_if(node.actual_topology.numa_nodes, [&](const NumaNode& numa_node) {
        return numa_node.cpus.contains(get_thread().cpu_id);
    });
}

Allocation Simulation::make_allocation(std::byte* data) {
    return {data, [this](std::byte* pointer) {
                const auto lock = acquire_lock();
                if (memory.get_region({pointer}).pending_operation_count > 0) {
                    set_sticky_error("memory was freed while queued work was using it");
                } else {
                    memory.release_region(pointer);
                }
            }};
}

void block_thread() {
    for (;;) {
        pause();
    }
}

}  // namespace linkmeter::sim
