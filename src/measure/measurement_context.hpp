#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "backend/cpu/cpu.hpp"
#include "measure/gpu_context.hpp"
#include "measure/host_pool.hpp"
#include "model/machine.hpp"
#include "topology/placement.hpp"

namespace linkmeter {

/// The open GPUs, host buffers and CPU back end that a case needs to take its measurements. Each
/// worker process creates one context and passes it to all of its cases.
class MeasurementContext {
public:
    MeasurementContext(const Machine& machine, Placement& placement, Cpu& cpu,
                       std::function<void()> heartbeat_callback);

    [[nodiscard]] const Machine& get_machine() const { return *machine_; }
    Placement& get_placement() { return *placement_; }
    Cpu& get_cpu() { return *cpu_; }
    /// The host clock, which is simulated on a simulated node.
    double get_time_seconds() { return cpu_->get_time_seconds(); }
    HostPool& get_host_pool() { return host_pool_; }

    void add_gpu(const std::string& gpu_id, std::unique_ptr<Device> device);
    /// Returns null if `gpu_id` is not the id of a GPU, for example "numa0".
    GpuContext* find_gpu(const std::string& gpu_id);
    GpuContext& get_gpu(const std::string& gpu_id) { return gpus_.at(gpu_id); }
    HostArena acquire_host_arena(const std::string& numa_node_id, MemoryKind memory_kind,
                                 BufferRole role, std::size_t bytes, GpuContext& gpu_context);

    /// Binds the calling thread to the cores nearest to `component_id`, a NUMA node or GPU, and
    /// returns those cores. A binding failure is ignored.
    CpuSet bind_thread_near(const std::string& component_id);
    /// Like `bind_thread_near`, but throws Unavailable if binding fails.
    CpuSet bind_thread_near_or_throw(const std::string& component_id);

    /// Reports progress to the supervisor. The sampling loop calls this after each sample.
    void send_heartbeat() { heartbeat_callback_(); }
    /// Returns a data pattern that no buffer holds yet.
    DataPattern make_unique_pattern() { return {++pattern_count_ * 0xD1B54A32D192ED03}; }
    /// Opens all gates and waits for the work that a failed case left enqueued. Throws if
    /// synchronizing a stream returns a runtime error, which means that the GPU context is
    /// unusable.
    void recover_gpus();

private:
    [[nodiscard]] CpuSet find_cores_near(const std::string& component_id) const;

    const Machine* machine_;
    Placement* placement_;
    Cpu* cpu_;
    std::function<void()> heartbeat_callback_;
    std::uint64_t pattern_count_ = 0;
    std::map<std::string, GpuContext> gpus_;
    HostPool host_pool_;  // declared after gpus_: unpinning needs the GPU contexts
};

}  // namespace linkmeter
