#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tests/sim/simulation.hpp"

namespace linkmeter::sim {

struct SimEvent final : Event {
    std::string gpu_id;
    /// Each recording creates a new timestamp, which is unset until the event completes.
    std::shared_ptr<std::optional<double>> timestamp;
};

struct GateState {
    std::optional<double> open_time;
    bool has_timed_out = false;
};

class SimDevice final : public Device {
public:
    SimDevice(Simulation& simulation, std::string gpu_id, bool has_other_process)
        : simulation_(&simulation),
          gpu_id_(std::move(gpu_id)),
          has_other_process_(has_other_process) {}

    std::size_t get_free_bytes() override;
    Allocation allocate_memory(std::size_t bytes) override;
    Allocation pin_host_memory(std::byte* data, std::size_t bytes) override;
    Allocation allocate_pinned(std::size_t bytes, CachingMode caching_mode) override;

    UnifiedMemorySupport get_unified_memory_support() override;
    Allocation allocate_managed(std::size_t bytes) override;
    void set_memory_advice(MemoryBlock block, MemoryAdvice advice) override;

    std::unique_ptr<Stream> make_stream() override;
    std::unique_ptr<Event> make_event() override;
    double get_elapsed_seconds(const Event& start_event, const Event& end_event) override;

    void open_gate() override;
    bool has_gate_timed_out() override { return gate_->has_timed_out; }

    bool can_access_peer(const Device& peer) override;
    bool set_peer_access(const Device& peer, bool should_enable) override;
    bool can_copy_engine_pull() override { return simulation_->node.vendor == Vendor::nvidia; }
    bool is_copy_staged_without_peer_access(const Device& peer) override;

    /// Acquires the lock and advances the host clock by `seconds`. Throws if the runtime has a
    /// sticky error.
    std::unique_lock<std::recursive_mutex> begin_call(double seconds);
    [[noreturn]] void throw_error(const std::string& reason) const;
    [[nodiscard]] const SimEvent& get_own_event(const Event& event) const;
    std::shared_ptr<GateState> close_gate() { return gate_ = std::make_shared<GateState>(); }
    [[nodiscard]] Simulation& get_simulation() const { return *simulation_; }
    [[nodiscard]] const std::string& get_gpu_id() const { return gpu_id_; }
    [[nodiscard]] bool is_called_from_remote_socket() const;

private:
    Simulation* simulation_;
    std::string gpu_id_;
    bool has_other_process_;
    std::size_t stream_count_ = 0;
    std::shared_ptr<GateState> gate_ = std::make_shared<GateState>();
};

std::unique_ptr<Stream> make_sim_stream(SimDevice& device, WorkQueue& queue);

}  // namespace linkmeter::sim
