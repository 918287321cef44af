#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "measure/gpu_context.hpp"
#include "model/result_enums.hpp"

namespace linkmeter {

class MeasurementContext;

/// Managed memory from the runtime, or system memory that kernels access through HMM or ATS.
enum class Backing : std::uint8_t { managed, system };

constexpr MemoryKind to_memory_kind(Backing backing) {
    return backing == Backing::managed ? MemoryKind::managed : MemoryKind::system;
}

/// Throws Unavailable unless `bytes` fits on both the GPU and its nearest NUMA node.
void require_host_and_gpu_capacity(MeasurementContext& context, GpuContext& gpu, std::size_t bytes);

/// Throws Unavailable unless all of `gpu_ids` support memory of type `backing`, in the XNACK mode
/// `is_xnack_enabled` if that is set, and `bytes` fits. Oversubscription can hang a GPU, so `bytes`
/// must exceed neither 1 GiB nor half of the free memory of any GPU or of its nearest NUMA node.
void require_unified_memory(MeasurementContext& context, const std::vector<std::string>& gpu_ids,
                            Backing backing, std::size_t bytes,
                            std::optional<bool> is_xnack_enabled);

/// Memory whose pages migrate on access. Each `component_id` parameter selects the processor that
/// performs the operation: a GPU id, or a NUMA node id for the CPU.
class UnifiedBuffer {
public:
    /// Call `require_unified_memory` first.
    UnifiedBuffer(MeasurementContext& context, GpuContext& gpu, Backing backing, std::size_t bytes);

    [[nodiscard]] MemoryBlock get_block() const { return {memory_.get(), bytes_}; }
    /// One of `partition_count` page-aligned partitions. The last partitions may be empty.
    [[nodiscard]] MemoryBlock get_partition(int partition_index, int partition_count) const;

    /// On a GPU, the following methods use stream `stream_index` and synchronize it.
    void prefetch_block_to(MemoryBlock block, const std::string& component_id,
                           std::size_t stream_index = 0);
    /// Writes a new data pattern to the whole buffer.
    void write_pattern_on(const std::string& component_id);
    /// Reads `block` and compares it with the last data pattern written. A CPU read throws
    /// DataMismatchError at once. After a GPU read, call `verify_gpu_reads`, which fetches the
    /// outcome and throws; the caller can thus exclude the fetch from its timing.
    void read_block_on(MemoryBlock block, const std::string& component_id,
                       std::size_t stream_index = 0);
    void verify_gpu_reads(const std::string& component_id, std::size_t stream_index = 0);

    /// Migrates all pages to `component_id` and writes a new data pattern there.
    void reset_pages_on(const std::string& component_id);
    /// Whether `gpu` reads the buffer in less than three times the time that it needs for local
    /// memory. The read verifies the data and may migrate the pages. Returns nullopt for a buffer
    /// under 16 MiB, whose read is too short to time.
    std::optional<bool> is_resident_on(GpuContext& gpu);

private:
    [[nodiscard]] DataPattern get_expected_pattern(MemoryBlock block) const;

    MeasurementContext* context_;
    GpuContext* gpu_;
    std::size_t bytes_;
    Allocation memory_;
    DataPattern pattern_;
};

}  // namespace linkmeter
