#include "measure/buffered_transfer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "measure/measurement_context.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t slice_alignment = 256;

std::size_t get_aligned_span_bytes(MemoryBlock block) {
    return round_up(block.row_count * block.pitch, slice_alignment);
}

/// The size of a warm-up or tail copy for a transfer of `bytes`: `bytes / divisor`, raised to 1 MiB
/// so that the per-copy overhead stays negligible, but never more than `bytes`.
std::size_t compute_padding_bytes(std::size_t bytes, std::size_t divisor) {
    return std::min(bytes, std::max(MiB, round_up(bytes / divisor, slice_alignment)));
}

/// The number of slices per buffer, from 1 to 32, that together hold up to 32 MiB. `bytes` is the
/// total size of the concurrent transfers.
int compute_slice_count(std::size_t bytes) {
    // More slices would make the queue deep enough to block the host while the gate is closed.
    constexpr std::size_t max_slice_count = 32;
    return static_cast<int>(std::clamp<std::size_t>(32 * MiB / bytes, 1, max_slice_count));
}

/// Identifies an arena: one allocation that is divided into the buffers of all transfer endpoints
/// with an equal key.
struct ArenaKey {
    std::string component_id;
    MemoryKind memory_kind;
    BufferRole role;

    auto operator<=>(const ArenaKey&) const = default;
};

ArenaKey make_arena_key(const std::string& component_id, bool is_on_gpu, MemoryKind memory_kind,
                        BufferRole role) {
    if (is_on_gpu) {
        return {component_id, MemoryKind::device, BufferRole::destination};
    }
    return {component_id, memory_kind == MemoryKind::staged ? MemoryKind::pageable : memory_kind,
            role};
}

}  // namespace

BufferedTransfer::BufferedTransfer(MeasurementContext& context, Transfer transfer,
                                   std::size_t concurrent_transfer_count)
    : transfer_(std::move(transfer)),
      executor_(&context.get_gpu(transfer_.executor)),
      source_gpu_(context.find_gpu(transfer_.source)),
      destination_gpu_(context.find_gpu(transfer_.destination)),
      slice_count_(transfer_.stride.width == 0
                       ? compute_slice_count(concurrent_transfer_count * transfer_.bytes)
                       : 1),
      warmup_bytes_(compute_padding_bytes(transfer_.bytes, 16)),
      tail_bytes_(concurrent_transfer_count > 1 ? compute_padding_bytes(transfer_.bytes, 4) : 0) {
    if (source_gpu_ == destination_gpu_) {
        // Within one GPU, the warm-up copy also evicts the newly written source from the cache.
        warmup_bytes_ = std::max(warmup_bytes_, source_gpu_->get_cache_flush_bytes() / 2);
    }
}

std::size_t BufferedTransfer::compute_buffer_bytes(std::size_t bytes) {
    return (compute_slice_count(bytes) * round_up(bytes, slice_alignment)) +
           round_up(compute_padding_bytes(bytes, 4), slice_alignment);
}

std::vector<BufferedTransfer> BufferedTransfer::allocate_buffers(
    MeasurementContext& context, const std::vector<Transfer>& transfers) {
    struct ArenaRange {
        ArenaKey key;
        std::size_t offset;
    };
    std::vector<BufferedTransfer> buffered_transfers;
    std::vector<std::pair<ArenaRange, ArenaRange>> arena_ranges;
    std::map<ArenaKey, std::size_t> arena_bytes;
    for (const auto& transfer : transfers) {
        const auto& buffered_transfer =
            buffered_transfers.emplace_back(BufferedTransfer(context, transfer, transfers.size()));
        const auto reserve_range = [&](const std::string& component_id, const GpuContext* gpu,
                                       BufferRole role) {
            const auto key =
                make_arena_key(component_id, gpu != nullptr, transfer.memory_kind, role);
            return ArenaRange{
                key, std::exchange(arena_bytes[key],
                                   arena_bytes[key] + buffered_transfer.get_buffer_bytes())};
        };
        const auto source_range =
            reserve_range(transfer.source, buffered_transfer.source_gpu_, BufferRole::source);
        arena_ranges.emplace_back(
            source_range, reserve_range(transfer.destination, buffered_transfer.destination_gpu_,
                                        BufferRole::destination));
    }
    for (std::size_t i = 0; i < buffered_transfers.size(); ++i) {
        auto& buffered_transfer = buffered_transfers[i];
        const auto resolve_range = [&](const ArenaRange& range) {
            const auto& [component_id, memory_kind, role] = range.key;
            if (memory_kind == MemoryKind::device) {
                return context.get_gpu(component_id).reserve_memory(arena_bytes[range.key]) +
                       range.offset;
            }
            const auto arena =
                context.acquire_host_arena(component_id, memory_kind, role, arena_bytes[range.key],
                                           *buffered_transfer.executor_);
            buffered_transfer.page_placement_ = arena.page_placement;
            buffered_transfer.source_pattern_ = arena.pattern.advance_by(range.offset);
            return arena.data + range.offset;
        };
        buffered_transfer.source_data_ = resolve_range(arena_ranges[i].first);
        buffered_transfer.destination_data_ = resolve_range(arena_ranges[i].second);
    }
    return buffered_transfers;
}

MemoryBlock BufferedTransfer::make_block(std::size_t bytes) const {
    const auto [width, pitch] = transfer_.stride;
    if (width == 0) {
        return {.width = bytes, .pitch = round_up(bytes, slice_alignment)};
    }
    return {.width = width, .row_count = std::max<std::size_t>(1, bytes / width), .pitch = pitch};
}

CopyOperation BufferedTransfer::make_copy(std::size_t offset, std::size_t bytes) const {
    CopyOperation copy{.destination = make_block(bytes), .source = source_data_ + offset};
    copy.destination.data = destination_data_ + offset;
    return copy;
}

CopyOperation BufferedTransfer::get_timed_copy(int slice_index) const {
    return make_copy(slice_index * get_aligned_span_bytes(make_block(transfer_.bytes)),
                     transfer_.bytes);
}

CopyOperation BufferedTransfer::get_trial_copy() const {
    return make_copy(0, std::min(transfer_.bytes, 64 * KiB));
}

std::size_t BufferedTransfer::get_scratch_offset() const {
    return slice_count_ * get_aligned_span_bytes(make_block(transfer_.bytes));
}

std::size_t BufferedTransfer::get_buffer_bytes() const {
    return get_scratch_offset() +
           get_aligned_span_bytes(make_block(std::max(warmup_bytes_, tail_bytes_)));
}

std::vector<MemoryBlock> BufferedTransfer::get_written_blocks(int repeat_count,
                                                              bool has_tail_copies) const {
    auto timed_block = get_timed_copy(0).destination;
    timed_block.row_count *= repeat_count;
    return {timed_block,
            (has_tail_copies && tail_bytes_ > warmup_bytes_ ? get_tail_copy() : get_warmup_copy())
                .destination};
}

void BufferedTransfer::refresh_data(MeasurementContext& context,
                                    const std::vector<BufferedTransfer*>& buffered_transfers) {
    // Rewrite the source buffer if it is on a GPU, else the destination buffer, which then is on a
    // GPU. Filling GPU memory is about 100 times faster than a copy over a host link.
    std::set<GpuContext*> filling_gpus;
    for (auto* buffered_transfer : buffered_transfers) {
        const auto new_pattern = context.make_unique_pattern();
        const bool should_fill_source = buffered_transfer->source_gpu_ != nullptr;
        auto* gpu = should_fill_source ? buffered_transfer->source_gpu_
                                       : buffered_transfer->destination_gpu_;
        gpu->get_stream().fill_block(
            {.data = should_fill_source ? buffered_transfer->source_data_
                                        : buffered_transfer->destination_data_,
             .width = buffered_transfer->get_buffer_bytes()},
            new_pattern);
        filling_gpus.insert(gpu);
        if (should_fill_source) {
            buffered_transfer->source_pattern_ = new_pattern;
        }
    }
    for (auto* gpu : filling_gpus) {
        gpu->get_stream().synchronize();
    }
}

GpuContext* BufferedTransfer::get_verifying_gpu() const {
    if (destination_gpu_ != nullptr) {
        return destination_gpu_;
    }
    return transfer_.can_block_host() ? nullptr : executor_;
}

DataPattern BufferedTransfer::get_expected_pattern(MemoryBlock block) const {
    return source_pattern_.advance_by(block.data - destination_data_);
}

void BufferedTransfer::verify_blocks(MeasurementContext& context,
                                     const std::vector<BlockCheck>& checks) {
    // All GPUs verify in parallel. Blocks are verified one by one only to locate a mismatch.
    std::set<GpuContext*> verifying_gpus;
    for (const auto& [transfer, block] : checks) {
        if (auto* gpu = transfer->get_verifying_gpu()) {
            gpu->get_stream().verify_block(block, transfer->get_expected_pattern(block));
            verifying_gpus.insert(gpu);
        } else {
            transfer->verify_block(context, block);
        }
    }
    std::erase_if(verifying_gpus,
                  [](GpuContext* gpu) { return !gpu->get_stream().take_kernel_result(); });
    if (verifying_gpus.empty()) {
        return;
    }
    for (const auto& [transfer, block] : checks) {
        transfer->verify_block(context, block);
    }
    throw DataMismatchError(fmt::format(
        "{}: intermittent data mismatch: verification failed, then passed on a second read",
        (*verifying_gpus.begin())->get_id()));
}

void BufferedTransfer::verify_block(MeasurementContext& context, MemoryBlock block) const {
    std::optional<std::size_t> mismatch_offset;
    if (auto* gpu = get_verifying_gpu()) {
        gpu->get_stream().verify_block(block, get_expected_pattern(block));
        mismatch_offset = gpu->get_stream().take_kernel_result();
    } else {
        mismatch_offset = context.get_cpu().verify_block(block, get_expected_pattern(block));
    }
    if (mismatch_offset) {
        throw DataMismatchError(
            fmt::format("data mismatch in the copy from {} to {} at offset {}", transfer_.source,
                        transfer_.destination, (block.data - destination_data_) + *mismatch_offset),
            this);
    }
}

}  // namespace linkmeter
