#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "backend/cpu/cpu.hpp"
#include "measure/gpu_context.hpp"

namespace linkmeter {

class MeasurementContext;

/// Copies between pageable memory and a GPU through pinned staging buffers of 1 MiB on
/// `numa_node_id`. Each thread has two staging buffers: the CPU fills or drains one while the copy
/// engine transfers the other.
class StagedCopier {
public:
    StagedCopier(MeasurementContext& context, GpuContext& gpu, const std::string& numa_node_id,
                 const CpuSet& cores);

    /// `copy_to_gpu` and `copy_from_gpu` return the elapsed seconds. `copy` must be contiguous.
    double copy_to_gpu(const CopyOperation& copy);
    double copy_from_gpu(const CopyOperation& copy);
    [[nodiscard]] int get_thread_count() const { return thread_count_; }

private:
    /// A range of the copy, and the staging buffer and stream that transfer it.
    struct Segment {
        std::size_t offset;
        std::size_t bytes;
        std::byte* staging_buffer;
        Stream* stream;
    };
    [[nodiscard]] std::vector<Segment> make_segments(int thread_index, std::size_t bytes) const;

    Cpu* cpu_;
    GpuContext* gpu_;
    int thread_count_;
    std::byte* staging_buffers_;
    std::unique_ptr<ThreadTeam> thread_team_;
};

}  // namespace linkmeter
