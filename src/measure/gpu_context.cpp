#include "measure/gpu_context.hpp"

#include <algorithm>
#include <utility>

#include "measure/capacity.hpp"
#include "util/units.hpp"

namespace linkmeter {

GpuContext::GpuContext(const Gpu& gpu, std::unique_ptr<Device> device)
    : gpu_(&gpu), device_(std::move(device)) {}

Stream& GpuContext::get_stream(std::size_t stream_index) {
    while (streams_.size() <= stream_index) {
        streams_.push_back(device_->make_stream());
    }
    return *streams_[stream_index];
}

Event& GpuContext::acquire_event() {
    if (used_event_count_ == events_.size()) {
        events_.push_back(device_->make_event());
    }
    return *events_[used_event_count_++];
}

void GpuContext::synchronize() {
    for (const auto& stream : streams_) {
        stream->synchronize();
    }
}

void GpuContext::discard_kernel_results() {
    for (const auto& stream : streams_) {
        stream->take_kernel_result();
    }
}

std::byte* GpuContext::reserve_memory(std::size_t bytes) {
    if (bytes > memory_bytes_) {
        const auto free_bytes = device_->get_free_bytes() + memory_bytes_;
        require_capacity(bytes, free_bytes, get_id());
        memory_.reset();
        memory_bytes_ = 0;
        // Grow in 256 MiB steps so that a size sweep does not reallocate for every size.
        const auto allocation_bytes =
            std::min(round_up(bytes, 256 * MiB), get_usable_capacity(free_bytes));
        memory_ = device_->allocate_memory(allocation_bytes);
        memory_bytes_ = allocation_bytes;
    }
    return memory_.get();
}

std::size_t GpuContext::get_cache_flush_bytes() const {
    // Use four times the L2 size, or 1/256 of the GPU's memory if that is larger. The second term
    // covers the MI300's memory-side cache (256 MiB, with 128 GiB or more of memory), which
    // runtimes do not report.
    return round_up(std::max(4 * get_spec().l2_bytes, get_spec().memory_bytes / 256), MiB);
}

bool GpuContext::can_access_peer(GpuContext& peer) {
    return gpu_->vendor == peer.gpu_->vendor && device_->can_access_peer(*peer.device_);
}

bool GpuContext::set_peer_access(GpuContext& peer, bool should_enable) {
    if (accessible_peer_ids_.contains(peer.get_id()) == should_enable) {
        return true;
    }
    if (!device_->set_peer_access(*peer.device_, should_enable)) {
        return false;
    }
    if (should_enable) {
        accessible_peer_ids_.insert(peer.get_id());
    } else {
        accessible_peer_ids_.erase(peer.get_id());
    }
    return true;
}

}  // namespace linkmeter
