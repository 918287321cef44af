#include "measure/staged_copier.hpp"

#include <algorithm>

#include "measure/measurement_context.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr int max_staging_thread_count = 8;
constexpr std::size_t staging_buffer_bytes = MiB;

}  // namespace

StagedCopier::StagedCopier(MeasurementContext& context, GpuContext& gpu,
                           const std::string& numa_node_id, const CpuSet& cores)
    : cpu_(&context.get_cpu()),
      gpu_(&gpu),
      thread_count_(std::min(cores.size(), max_staging_thread_count)),
      staging_buffers_(context
                           .acquire_host_arena(numa_node_id, MemoryKind::pinned,
                                               BufferRole::destination,
                                               2 * thread_count_ * staging_buffer_bytes, gpu)
                           .data),
      thread_team_(cpu_->make_team(cores.take_first(thread_count_))) {
    gpu.get_stream((2 * thread_count_) - 1);
}

std::vector<StagedCopier::Segment> StagedCopier::make_segments(int thread_index,
                                                               std::size_t bytes) const {
    std::vector<Segment> segments;
    for (auto offset = thread_index * staging_buffer_bytes; offset < bytes;
         offset += thread_count_ * staging_buffer_bytes) {
        const auto staging_buffer_index = (2 * thread_index) + (segments.size() % 2);
        segments.push_back(
            {.offset = offset,
             .bytes = std::min(staging_buffer_bytes, bytes - offset),
             .staging_buffer = staging_buffers_ + (staging_buffer_index * staging_buffer_bytes),
             .stream = &gpu_->get_stream(staging_buffer_index)});
    }
    return segments;
}

double StagedCopier::copy_to_gpu(const CopyOperation& copy) {
    return thread_team_->run_on_all_threads([&](int thread_index) {
        const auto segments = make_segments(thread_index, copy.destination.get_byte_count());
        for (const auto& [offset, bytes, staging_buffer, stream] : segments) {
            stream->synchronize();
            cpu_->copy_bytes(staging_buffer, copy.source + offset, bytes, StoreMode::cached);
            stream->copy_by_engine(
                {.destination = {copy.destination.data + offset, bytes}, .source = staging_buffer});
        }
        for (std::size_t i = 0; i < std::min<std::size_t>(2, segments.size()); ++i) {
            segments[i].stream->synchronize();
        }
    });
}

double StagedCopier::copy_from_gpu(const CopyOperation& copy) {
    return thread_team_->run_on_all_threads([&](int thread_index) {
        const auto segments = make_segments(thread_index, copy.destination.get_byte_count());
        const auto enqueue_segment = [&](std::size_t i) {
            if (i < segments.size()) {
                const auto& [offset, bytes, staging_buffer, stream] = segments[i];
                stream->copy_by_engine(
                    {.destination = {staging_buffer, bytes}, .source = copy.source + offset});
            }
        };
        enqueue_segment(0);
        for (std::size_t i = 0; i < segments.size(); ++i) {
            enqueue_segment(i + 1);
            const auto& [offset, bytes, staging_buffer, stream] = segments[i];
            stream->synchronize();
            cpu_->copy_bytes(copy.destination.data + offset, staging_buffer, bytes,
                             StoreMode::streaming);
        }
    });
}

}  // namespace linkmeter
