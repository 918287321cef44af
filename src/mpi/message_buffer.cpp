#include "mpi/message_buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <span>

#include "backend/loader.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter::mpi {
namespace {

Allocation allocate_host_memory(std::size_t bytes) {
    constexpr std::align_val_t huge_page_alignment{2 * MiB};
    void* const data = operator new(bytes, huge_page_alignment);
    madvise(data, bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(data),
            [](std::byte* pointer) { operator delete(pointer, huge_page_alignment); }};
}

std::span<std::uint64_t> get_word_span(const Allocation& memory, std::size_t bytes) {
    return {reinterpret_cast<std::uint64_t*>(memory.get()), bytes / sizeof(std::uint64_t)};
}

}  // namespace

GpuContext::GpuContext(Vendor vendor, const std::vector<std::string>& bus_ids)
    : backend(load_backend(vendor, get_executable_directory())) {
    const auto visible_devices = backend->list_devices();
    for (const auto& requested_bus_id : bus_ids) {
        if (const auto matching_device =
                std::ranges::find(visible_devices, requested_bus_id, &DeviceInfo::bus_id);
            matching_device != visible_devices.end()) {
            device = backend->open_device(*matching_device);
            stream = device->make_stream();
            bus_id = requested_bus_id;
            return;
        }
    }
    throw Unavailable("no idle GPU is visible to the rank");
}

MessageBuffer::MessageBuffer(std::size_t bytes, GpuContext* gpu_context, bool is_staged)
    : size_bytes_(bytes),
      gpu_context_(gpu_context),
      data_(gpu_context != nullptr ? gpu_context->device->allocate_memory(bytes)
                                   : allocate_host_memory(bytes)),
      staging_buffer_(gpu_context != nullptr && is_staged
                          ? gpu_context->device->allocate_pinned(bytes, CachingMode::cached)
                          : nullptr) {}

void MessageBuffer::copy_bytes(std::byte* destination, const std::byte* source,
                               std::size_t bytes) const {
    gpu_context_->stream->copy_by_engine({{destination, bytes}, source});
    gpu_context_->stream->synchronize();
}

void MessageBuffer::copy_to_staging_buffer(std::size_t offset, std::size_t bytes) const {
    if (staging_buffer_) {
        copy_bytes(staging_buffer_.get() + offset, data_.get() + offset, bytes);
    }
}

void MessageBuffer::copy_from_staging_buffer(std::size_t offset, std::size_t bytes) const {
    if (staging_buffer_) {
        copy_bytes(data_.get() + offset, staging_buffer_.get() + offset, bytes);
    }
}

void MessageBuffer::fill_with_pattern(std::size_t bytes, DataPattern pattern) const {
    if (gpu_context_ != nullptr) {
        gpu_context_->stream->fill_block({data_.get(), bytes}, pattern);
        gpu_context_->stream->synchronize();
        return;
    }
    for (auto& word : get_word_span(data_, bytes)) {
        word = pattern.first_word;
        pattern = pattern.advance_by(sizeof(word));
    }
}

bool MessageBuffer::matches_pattern(std::size_t bytes, DataPattern pattern) const {
    if (gpu_context_ != nullptr) {
        gpu_context_->stream->verify_block({data_.get(), bytes}, pattern);
        return !gpu_context_->stream->take_kernel_result();
    }
    for (const auto word : get_word_span(data_, bytes)) {
        if (word != pattern.first_word) {
            return false;
        }
        pattern = pattern.advance_by(sizeof(word));
    }
    return true;
}

}  // namespace linkmeter::mpi
