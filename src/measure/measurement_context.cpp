#include "measure/measurement_context.hpp"

#include <utility>

#include "measure/locality.hpp"
#include "util/errors.hpp"

namespace linkmeter {

MeasurementContext::MeasurementContext(const Machine& machine, Placement& placement, Cpu& cpu,
                                       std::function<void()> heartbeat_callback)
    : machine_(&machine),
      placement_(&placement),
      cpu_(&cpu),
      heartbeat_callback_(std::move(heartbeat_callback)),
      host_pool_(placement, cpu) {}

void MeasurementContext::add_gpu(const std::string& gpu_id, std::unique_ptr<Device> device) {
    gpus_.try_emplace(gpu_id, *machine_->find_gpu(gpu_id), std::move(device));
}

GpuContext* MeasurementContext::find_gpu(const std::string& gpu_id) {
    return machine_->find_gpu(gpu_id) == nullptr ? nullptr : &get_gpu(gpu_id);
}

HostArena MeasurementContext::acquire_host_arena(const std::string& numa_node_id,
                                                 MemoryKind memory_kind, BufferRole role,
                                                 std::size_t bytes, GpuContext& gpu_context) {
    const auto arena = host_pool_.acquire_arena(*machine_, *machine_->find_numa_node(numa_node_id),
                                                memory_kind, role, bytes, gpu_context);
    send_heartbeat();
    return arena;
}

CpuSet MeasurementContext::find_cores_near(const std::string& component_id) const {
    const auto* gpu = machine_->find_gpu(component_id);
    return find_nearest_cores(*machine_, gpu != nullptr ? find_nearest_memory_node(*machine_, *gpu)
                                                        : *machine_->find_numa_node(component_id));
}

CpuSet MeasurementContext::bind_thread_near(const std::string& component_id) {
    auto cores = find_cores_near(component_id);
    placement_->bind_thread(cores);
    return cores;
}

CpuSet MeasurementContext::bind_thread_near_or_throw(const std::string& component_id) {
    auto cores = find_cores_near(component_id);
    if (!placement_->bind_thread(cores)) {
        throw Unavailable("cannot bind a thread to the cores of " + component_id);
    }
    return cores;
}

void MeasurementContext::recover_gpus() {
    for (auto& [gpu_id, gpu] : gpus_) {
        gpu.get_device().open_gate();
    }
    for (auto& [gpu_id, gpu] : gpus_) {
        // A kernel result left by a failed case must not be attributed to the next case.
        gpu.discard_kernel_results();
    }
}

}  // namespace linkmeter
