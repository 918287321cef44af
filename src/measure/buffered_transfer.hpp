#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "measure/data_mismatch_error.hpp"
#include "measure/gpu_context.hpp"
#include "measure/transfer.hpp"

namespace linkmeter {

class MeasurementContext;

/// A transfer with its source and destination buffers. A sample consists of a warm-up copy, the
/// timed copies, and tail copies, which keep the link loaded until slower concurrent transfers
/// finish. Each timed copy uses a separate range (slice) of the buffers, so every copy is verified
/// and none hits a cache. Warm-up and tail copies use an extra scratch slice, so they cannot mask a
/// failed timed copy.
class BufferedTransfer {
public:
    /// Assigns non-overlapping buffers to concurrent transfers.
    static std::vector<BufferedTransfer> allocate_buffers(MeasurementContext& context,
                                                          const std::vector<Transfer>& transfers);
    /// The buffer size that each endpoint needs for a contiguous transfer of `bytes`, including the
    /// scratch slice for tail copies.
    static std::size_t compute_buffer_bytes(std::size_t bytes);

    [[nodiscard]] const Transfer& get_transfer() const { return transfer_; }
    [[nodiscard]] GpuContext& get_executor() const { return *executor_; }
    /// The NUMA placement of the host endpoint's pages; empty for a GPU-to-GPU transfer.
    [[nodiscard]] const std::string& get_page_placement() const { return page_placement_; }
    [[nodiscard]] int get_slice_count() const { return slice_count_; }

    [[nodiscard]] CopyOperation get_timed_copy(int slice_index) const;
    [[nodiscard]] CopyOperation get_warmup_copy() const {
        return make_copy(get_scratch_offset(), warmup_bytes_);
    }
    [[nodiscard]] CopyOperation get_tail_copy() const {
        return make_copy(get_scratch_offset(), tail_bytes_);
    }
    /// A copy of up to 64 KiB at the start of the first slice.
    [[nodiscard]] CopyOperation get_trial_copy() const;

    /// The destination blocks that a sample of `repeat_count` timed copies writes.
    [[nodiscard]] std::vector<MemoryBlock> get_written_blocks(int repeat_count,
                                                              bool has_tail_copies) const;

    /// Writes a new data pattern to one buffer of each transfer, so that every destination word
    /// differs from its source word. Blocks until the writes are complete.
    static void refresh_data(MeasurementContext& context,
                             const std::vector<BufferedTransfer*>& buffered_transfers);

    struct BlockCheck {
        const BufferedTransfer* transfer;
        MemoryBlock block;
    };
    /// Compares every byte of each block with its transfer's source pattern. Throws
    /// DataMismatchError with the offset of a mismatch.
    static void verify_blocks(MeasurementContext& context, const std::vector<BlockCheck>& checks);

private:
    BufferedTransfer(MeasurementContext& context, Transfer transfer,
                     std::size_t concurrent_transfer_count);

    [[nodiscard]] MemoryBlock make_block(std::size_t bytes) const;
    [[nodiscard]] CopyOperation make_copy(std::size_t offset, std::size_t bytes) const;
    [[nodiscard]] std::size_t get_scratch_offset() const;
    [[nodiscard]] std::size_t get_buffer_bytes() const;
    /// The GPU that verifies the destination buffer; null if only the CPU can read that buffer.
    [[nodiscard]] GpuContext* get_verifying_gpu() const;
    [[nodiscard]] DataPattern get_expected_pattern(MemoryBlock block) const;
    void verify_block(MeasurementContext& context, MemoryBlock block) const;

    Transfer transfer_;
    GpuContext* executor_;
    GpuContext* source_gpu_;
    GpuContext* destination_gpu_;
    int slice_count_ = 1;
    std::size_t warmup_bytes_ = 0;
    std::size_t tail_bytes_ = 0;
    std::byte* source_data_ = nullptr;
    std::byte* destination_data_ = nullptr;
    DataPattern source_pattern_;
    std::string page_placement_;
};

}  // namespace linkmeter
