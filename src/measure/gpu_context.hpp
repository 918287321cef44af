#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backend/device.hpp"
#include "model/machine.hpp"

namespace linkmeter {

/// An open GPU with the streams, events and memory that cases reuse.
class GpuContext {
public:
    /// `gpu` must have a specification and must outlive the context.
    GpuContext(const Gpu& gpu, std::unique_ptr<Device> device);

    [[nodiscard]] const Gpu& get_gpu() const { return *gpu_; }
    [[nodiscard]] const std::string& get_id() const { return gpu_->id; }
    [[nodiscard]] const GpuSpec& get_spec() const { return *gpu_->spec; }
    Device& get_device() { return *device_; }

    /// Creates the stream on first use, which must not happen while a gate is closed.
    Stream& get_stream(std::size_t stream_index = 0);
    Event& acquire_event();
    void release_events() { used_event_count_ = 0; }
    void synchronize();
    /// Synchronizes every stream and discards pending kernel results.
    void discard_kernel_results();

    /// Returns at least `bytes` of GPU memory that all cases reuse. A call with a larger size
    /// reallocates the memory and discards its content. Throws Unavailable if `bytes` exceeds half
    /// of the free memory.
    std::byte* reserve_memory(std::size_t bytes);
    /// Reading or writing this many bytes evicts everything else from the GPU's caches.
    [[nodiscard]] std::size_t get_cache_flush_bytes() const;

    bool can_access_peer(GpuContext& peer);
    /// Returns false if the driver's limit on the number of peers is reached.
    bool set_peer_access(GpuContext& peer, bool should_enable);
    [[nodiscard]] std::set<std::string> get_accessible_peer_ids() const {
        return accessible_peer_ids_;
    }

private:
    const Gpu* gpu_;
    std::unique_ptr<Device> device_;
    Allocation memory_;
    std::size_t memory_bytes_ = 0;
    std::vector<std::unique_ptr<Stream>> streams_;
    std::vector<std::unique_ptr<Event>> events_;
    std::size_t used_event_count_ = 0;
    std::set<std::string> accessible_peer_ids_;
};

}  // namespace linkmeter
