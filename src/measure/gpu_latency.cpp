#include "measure/gpu_latency.hpp"

#include "measure/data_mismatch_error.hpp"
#include "measure/gate.hpp"
#include "measure/locality.hpp"
#include "measure/measurement_context.hpp"
#include "measure/peer_access.hpp"
#include "measure/pointer_chain.hpp"
#include "measure/sampling.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

struct ChaseConfig {
    std::size_t bytes;
    std::size_t stride_bytes;
    int step_count;  ///< per sample; keeps the kernel start overhead under 1%
    bool is_cached = false;
};

// Link latency must exclude TLB misses, so the remote chain fits in one huge page. Local memory
// needs a larger working set, or loads would hit open DRAM rows.
constexpr ChaseConfig remote_memory_chase{.bytes = 2 * MiB, .stride_bytes = 128, .step_count = 512};
constexpr ChaseConfig local_memory_chase{
    .bytes = 32 * MiB, .stride_bytes = 512, .step_count = 2048};
constexpr ChaseConfig l2_cache_chase{
    .bytes = 512 * KiB, .stride_bytes = 128, .step_count = 4096, .is_cached = true};

/// Writes `chain` to the memory of `memory_component_id`, evicts it from the caches, and returns
/// its address. For host memory, also sets `result.page_placement`.
const std::byte* write_uncached_chain(MeasurementContext& context, GpuContext& gpu,
                                      const std::string& memory_component_id,
                                      const PointerChain& chain, std::size_t bytes,
                                      Result& result) {
    auto* owner_gpu = context.find_gpu(memory_component_id);
    const auto& numa_node_id =
        owner_gpu != nullptr
            ? find_nearest_memory_node(context.get_machine(), owner_gpu->get_gpu()).id
            : memory_component_id;
    const auto arena = context.acquire_host_arena(numa_node_id, MemoryKind::pinned,
                                                  BufferRole::destination, bytes, gpu);
    context.get_cpu().write_pointer_chain(arena.data, chain.get_word_indices());
    if (owner_gpu == nullptr) {
        context.get_cpu().evict_cache_lines(arena.data, chain.get_word_indices());
        result.page_placement = arena.page_placement;
        return arena.data;
    }
    auto* data = owner_gpu->reserve_memory(bytes + owner_gpu->get_cache_flush_bytes());
    owner_gpu->get_stream().copy_by_engine({.destination = {data, bytes}, .source = arena.data});
    // Filling `flush_block` evicts the chain. Reading `flush_block` back then leaves no dirty cache
    // lines, whose write-back would delay the timed loads.
    const MemoryBlock flush_block{data + bytes, owner_gpu->get_cache_flush_bytes()};
    const auto pattern = context.make_unique_pattern();
    owner_gpu->get_stream().fill_block(flush_block, pattern);
    owner_gpu->get_stream().verify_block(flush_block, pattern);
    if (const auto mismatch_offset = owner_gpu->get_stream().take_kernel_result()) {
        throw make_gpu_memory_mismatch_error(*owner_gpu, *mismatch_offset);
    }
    return data;
}

void measure_chase_latency(MeasurementContext& context, GpuContext& gpu,
                           const std::string& memory_component_id, const ChaseConfig& config,
                           Result& result) {
    context.bind_thread_near(gpu.get_id());
    const PointerChain chain(config.bytes, config.stride_bytes);
    const auto* data =
        write_uncached_chain(context, gpu, memory_component_id, chain, config.bytes, result);
    // Each sample traverses the next segment of the chain on a different SM, because latency
    // differs between SMs by a few percent.
    const SamplingRule rule{.min_samples = 9, .max_samples = 31, .tolerance = 0.01};
    int sample_index = 0;
    record_estimate(
        result, collect_samples(context, rule, [&] {
            const auto completed_step_count =
                static_cast<std::size_t>(sample_index) * config.step_count;
            const PointerChase chase{
                .chain = data,
                .start_index = chain.get_word_index_after(completed_step_count),
                .step_count = config.step_count,
                .block_index = sample_index++ * 37};
            const double seconds = measure_gpu_seconds(
                context, gpu,
                // The warm-up loads the segment into L2 if `is_cached`. The timed kernel starts
                // with an empty L1 cache, but L2 keeps the warm-up kernel's data.
                [&](Stream& stream) {
                    config.is_cached ? stream.chase_pointers(chase) : stream.launch_empty_kernel();
                },
                [&](Stream& stream) { stream.chase_pointers(chase); });
            verify_chase_end(chain, completed_step_count + config.step_count,
                             gpu.get_stream().take_kernel_result(), gpu.get_id(),
                             memory_component_id + " memory");
            return seconds * 1e9 / config.step_count;
        }));
    result.bytes = config.bytes;
    result.is_verified = true;
    result.timer = device_timer;
}

}  // namespace

void measure_memory_latency(MeasurementContext& context, const std::string& gpu_id,
                            const std::string& memory_component_id, Result& result) {
    if (memory_component_id != gpu_id && context.find_gpu(memory_component_id) != nullptr) {
        PeerAccess(context).enable_access(gpu_id, memory_component_id);
    }
    measure_chase_latency(context, context.get_gpu(gpu_id), memory_component_id,
                          memory_component_id == gpu_id ? local_memory_chase : remote_memory_chase,
                          result);
}

void measure_l2_latency(MeasurementContext& context, const std::string& gpu_id, Result& result) {
    measure_chase_latency(context, context.get_gpu(gpu_id), gpu_id, l2_cache_chase, result);
}

}  // namespace linkmeter
