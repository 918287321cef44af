#pragma once

#include <string>

#include "model/run.hpp"

namespace linkmeter {

/// A run of two sockets with two GPUs each, and one H2D result per GPU.
inline Run make_two_socket_run() {
    Run run{.host_name = "node7", .profile = "quick"};
    auto& machine = run.machine;
    for (int socket_index = 0; socket_index < 2; ++socket_index) {
        const auto package_id = "cpu" + std::to_string(socket_index);
        const auto numa_node_id = "numa" + std::to_string(socket_index);
        const auto cpus = parse_cpu_set(socket_index == 0 ? "0-3" : "4-7");
        machine.packages.push_back({.id = package_id, .core_count = 4, .cpus = cpus});
        machine.numa_nodes.push_back(
            {.id = numa_node_id, .package_id = package_id, .cpus = cpus, .allowed_cores = cpus});
        machine.links.push_back(
            {.endpoint_a = package_id, .endpoint_b = numa_node_id, .kind = LinkKind::memory});
        for (int slot_index = 0; slot_index < 2; ++slot_index) {
            const auto gpu_number = std::to_string(machine.gpus.size());
            const auto gpu_id = "gpu" + gpu_number;
            machine.gpus.push_back({.id = gpu_id,
                                    .bus_id = "0000:4" + gpu_number + ":00.0",
                                    .vendor = socket_index == 0 ? Vendor::nvidia : Vendor::amd,
                                    .name = "Model 1",
                                    .numa_node_ids = {numa_node_id},
                                    .uuid = "GPU-abcd" + gpu_number,
                                    .state = GpuState::measurable});
            machine.links.push_back({.endpoint_a = package_id,
                                     .endpoint_b = gpu_id,
                                     .peak_bandwidth = 63,
                                     .max_mode = {5, 16}});
            run.results.push_back({.probe = ProbeId::host_device,
                                   .source = numa_node_id,
                                   .destination = gpu_id,
                                   .method = Method::copy_engine,
                                   .memory = MemoryKind::pinned,
                                   .metric = Metric::copy,
                                   .bytes = 1 << 26,
                                   .status = Status::measured,
                                   .value = 55,
                                   .unit = Unit::gigabytes_per_second});
        }
    }
    machine.links.push_back({.endpoint_a = "cpu0", .endpoint_b = "cpu1", .kind = LinkKind::socket});
    return run;
}

}  // namespace linkmeter
