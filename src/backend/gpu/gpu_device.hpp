#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "backend/device.hpp"
#include "backend/gpu/kernels.hpp"

namespace linkmeter::gpu {

class GpuDevice final : public Device {
public:
    explicit GpuDevice(DeviceInfo info);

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
    bool has_gate_timed_out() override;

    bool can_access_peer(const Device& peer) override;
    bool set_peer_access(const Device& peer, bool should_enable) override;
    bool can_copy_engine_pull() override { return is_engine_pull_supported; }
    bool is_copy_staged_without_peer_access(const Device& peer) override;

    /// Makes this GPU the calling thread's current device, the target of allocations and launches.
    void make_current() const;
    void check_status(Error error, const char* operation) const {
        gpu::check_status(error, operation, device_label_);
    }
    void enqueue_gate(StreamHandle stream, double timeout_seconds);
    [[nodiscard]] const GpuSpec& get_spec() const { return info_.spec; }
    static int get_ordinal(const Device& device) {
        return dynamic_cast<const GpuDevice&>(device).info_.ordinal;
    }

private:
    Allocation allocate_pinned_with_flags(std::size_t bytes, unsigned flags);
    [[nodiscard]] Allocation make_allocation(void* data, Error (*free_memory)(void*)) const;
    [[nodiscard]] GateFlags& get_gate_flags() const {
        return *reinterpret_cast<GateFlags*>(gate_flags_memory_.get());
    }

    DeviceInfo info_;
    std::string device_label_;
    Allocation gate_flags_memory_;
    std::uint32_t gate_sequence_number_ = 0;
};

struct GpuEvent final : Event {
    explicit GpuEvent(const GpuDevice& device);
    ~GpuEvent() override;
    GpuEvent(const GpuEvent&) = delete;
    GpuEvent& operator=(const GpuEvent&) = delete;

    static EventHandle get_handle(const Event& event) {
        return dynamic_cast<const GpuEvent&>(event).handle;
    }

    EventHandle handle = nullptr;
};

/// Returns the address at which the current device's kernels access `data`. For registered host
/// memory, the device address may differ from the host address.
void* get_device_address(const void* data);

}  // namespace linkmeter::gpu
