#include "measure/unified_buffer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "measure/capacity.hpp"
#include "measure/data_mismatch_error.hpp"
#include "measure/gate.hpp"
#include "measure/locality.hpp"
#include "measure/measurement_context.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t max_unified_bytes = GiB;
constexpr std::size_t max_migration_page_bytes = 2 * MiB;

[[noreturn]] void throw_unified_data_mismatch(const std::string& component_id, std::size_t offset) {
    throw DataMismatchError(
        fmt::format("{}: data mismatch in unified memory at offset {}", component_id, offset));
}

}  // namespace

void require_host_and_gpu_capacity(MeasurementContext& context, GpuContext& gpu,
                                   std::size_t bytes) {
    const auto& numa_node = find_nearest_memory_node(context.get_machine(), gpu.get_gpu());
    require_capacity(bytes, gpu.get_device().get_free_bytes(), gpu.get_id());
    require_capacity(bytes, context.get_placement().get_available_bytes(numa_node), numa_node.id);
}

void require_unified_memory(MeasurementContext& context, const std::vector<std::string>& gpu_ids,
                            Backing backing, std::size_t bytes,
                            std::optional<bool> is_xnack_enabled) {
    if (bytes > max_unified_bytes) {
        throw Unavailable(
            fmt::format("requires {} of unified memory, but unified memory cases are limited to {}",
                        format_size(bytes), format_size(max_unified_bytes)));
    }
    for (const auto& gpu_id : gpu_ids) {
        auto& gpu = context.get_gpu(gpu_id);
        const auto support = gpu.get_device().get_unified_memory_support();
        if (is_xnack_enabled && support.is_xnack_enabled != is_xnack_enabled) {
            throw Unavailable(fmt::format("the driver does not allow turning XNACK {}",
                                          *is_xnack_enabled ? "on" : "off"));
        }
        if (gpu.get_gpu().vendor != context.get_gpu(gpu_ids.front()).get_gpu().vendor) {
            throw Unavailable(
                fmt::format("{} and {} use different GPU runtimes", gpu_ids.front(), gpu_id));
        }
        if (!support.has_managed_memory) {
            throw Unavailable(
                "concurrent CPU and GPU access to managed memory is not supported on this "
                "platform");
        }
        if (backing == Backing::system && support.system_memory_mechanism.empty()) {
            throw Unavailable(support.is_xnack_enabled == false
                                  ? "kernels cannot access system memory while XNACK is off"
                                  : "kernels cannot access system memory: the driver supports "
                                    "neither HMM nor ATS");
        }
        require_host_and_gpu_capacity(context, gpu, bytes);
    }
}

UnifiedBuffer::UnifiedBuffer(MeasurementContext& context, GpuContext& gpu, Backing backing,
                             std::size_t bytes)
    : context_(&context),
      gpu_(&gpu),
      bytes_(bytes),
      memory_(backing == Backing::managed
                  ? gpu.get_device().allocate_managed(bytes)
                  : context.get_placement().allocate_memory(
                        bytes, find_nearest_memory_node(context.get_machine(), gpu.get_gpu()),
                        PageKind::huge)) {}

MemoryBlock UnifiedBuffer::get_partition(int partition_index, int partition_count) const {
    // One page fault migrates up to 2 MiB. Partitions of at least that size are aligned to it, so
    // that a fault in one partition does not migrate data of another.
    const auto partition_bytes = bytes_ / partition_count;
    const auto aligned_bytes =
        round_up(std::max<std::size_t>(partition_bytes, 1),
                 partition_bytes >= max_migration_page_bytes ? max_migration_page_bytes : 64 * KiB);
    const auto offset = std::min(partition_index * aligned_bytes, bytes_);
    return {memory_.get() + offset, partition_index + 1 == partition_count
                                        ? bytes_ - offset
                                        : std::min(aligned_bytes, bytes_ - offset)};
}

DataPattern UnifiedBuffer::get_expected_pattern(MemoryBlock block) const {
    return pattern_.advance_by(block.data - memory_.get());
}

void UnifiedBuffer::prefetch_block_to(MemoryBlock block, const std::string& component_id,
                                      std::size_t stream_index) {
    auto* destination_gpu = context_->find_gpu(component_id);
    auto& stream = (destination_gpu != nullptr ? destination_gpu : gpu_)->get_stream(stream_index);
    stream.prefetch_block(block,
                          destination_gpu != nullptr ? &destination_gpu->get_device() : nullptr);
    stream.synchronize();
}

void UnifiedBuffer::write_pattern_on(const std::string& component_id) {
    pattern_ = context_->make_unique_pattern();
    if (auto* gpu = context_->find_gpu(component_id)) {
        gpu->get_stream().fill_block(get_block(), pattern_);
        gpu->get_stream().synchronize();
    } else {
        context_->get_cpu().fill_block(get_block(), pattern_,
                                       bytes_ > MiB ? StoreMode::streaming : StoreMode::cached);
    }
}

void UnifiedBuffer::read_block_on(MemoryBlock block, const std::string& component_id,
                                  std::size_t stream_index) {
    if (auto* gpu = context_->find_gpu(component_id)) {
        gpu->get_stream(stream_index).verify_block(block, get_expected_pattern(block));
        gpu->get_stream(stream_index).synchronize();
    } else if (const auto mismatch_offset =
                   context_->get_cpu().verify_block(block, get_expected_pattern(block))) {
        throw_unified_data_mismatch(component_id, (block.data - memory_.get()) + *mismatch_offset);
    }
}

void UnifiedBuffer::verify_gpu_reads(const std::string& component_id, std::size_t stream_index) {
    auto* gpu = context_->find_gpu(component_id);
    if (const auto mismatch_offset =
            gpu != nullptr ? gpu->get_stream(stream_index).take_kernel_result() : std::nullopt) {
        throw_unified_data_mismatch(component_id, *mismatch_offset);
    }
}

void UnifiedBuffer::reset_pages_on(const std::string& component_id) {
    prefetch_block_to(get_block(), component_id);
    write_pattern_on(component_id);
}

std::optional<bool> UnifiedBuffer::is_resident_on(GpuContext& gpu) {
    const auto measure_read_seconds = [&](MemoryBlock block) {
        return measure_gpu_seconds(
            *context_, gpu, [](Stream& stream) { stream.launch_empty_kernel(); },
            [&](Stream& stream) { stream.verify_block(block, pattern_); });
    };
    const double seconds = measure_read_seconds(get_block());
    verify_gpu_reads(gpu.get_id());
    if (bytes_ < 16 * MiB) {
        return std::nullopt;
    }
    // Time the same read from local GPU memory. Flush the cache first, so that both reads start
    // cold. No link reaches a fifth of local memory bandwidth, so a factor of 3 separates resident
    // pages from remote pages.
    const MemoryBlock local_block{gpu.reserve_memory(bytes_ + gpu.get_cache_flush_bytes()), bytes_};
    gpu.get_stream().fill_block({local_block.data, bytes_ + gpu.get_cache_flush_bytes()}, pattern_);
    const double local_seconds = measure_read_seconds(local_block);
    verify_gpu_reads(gpu.get_id());
    return seconds < 3 * local_seconds;
}

}  // namespace linkmeter
