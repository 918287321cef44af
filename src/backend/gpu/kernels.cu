#include "backend/gpu/kernels.hpp"

#ifdef LINKMETER_HIP
#include <hip/hip_runtime.h>
#endif

#include <algorithm>
#include <initializer_list>

namespace linkmeter::gpu {
namespace {

using Word = std::uint64_t;
using Vector = ulonglong2;

// Reads need several loads in flight per thread; copies and writes are fastest with one access.
constexpr int loads_in_flight = 4;
constexpr int fma_chain_count = 8;
constexpr int fma_unroll_factor = 32;

/// The layout of a memory block for kernels: each row has whole words, then a partial word.
struct RowLayout {
    std::size_t row_count;
    std::size_t width;
    std::size_t pitch;
    std::size_t words_per_row;  ///< including a final partial word

    explicit RowLayout(MemoryBlock block)
        : row_count(block.row_count),
          width(block.width),
          pitch(block.pitch),
          words_per_row((block.width + sizeof(Word) - 1) / sizeof(Word)) {}
};

__device__ std::size_t get_thread_index() {
    return (static_cast<std::size_t>(blockIdx.x) * threads_per_block) + threadIdx.x;
}

__device__ std::size_t count_grid_threads() {
    return static_cast<std::size_t>(gridDim.x) * threads_per_block;
}

__device__ Word compute_pattern_word(Word first_word, std::size_t offset) {
    return first_word + (offset / sizeof(Word) * DataPattern::word_increment);
}

__device__ void update_minimum(KernelResult* result, KernelResult value) {
    // The plain read avoids most atomic operations, which would take seconds if every word
    // mismatched.
    if (value < *static_cast<volatile KernelResult*>(result)) {
        atomicMin(result, value);
    }
}

/// Calls visit(offset, bytes) for each word of the rows.
template <class Visitor>
__device__ void visit_words(RowLayout layout, Visitor visit) {
    for (auto i = get_thread_index(); i < layout.row_count * layout.words_per_row;
         i += count_grid_threads()) {
        const auto row_offset = i % layout.words_per_row * sizeof(Word);
        const auto remaining_bytes = layout.width - row_offset;
        visit((i / layout.words_per_row * layout.pitch) + row_offset,
              remaining_bytes < sizeof(Word) ? remaining_bytes : sizeof(Word));
    }
}

__device__ Word load_word(const std::byte* address, std::size_t bytes) {
    if (bytes == sizeof(Word)) {
        return *reinterpret_cast<const Word*>(address);
    }
    Word word = 0;
    for (std::size_t i = 0; i < bytes; ++i) {
        word |= static_cast<Word>(address[i]) << (8 * i);
    }
    return word;
}

__device__ void store_word(std::byte* address, Word word, std::size_t bytes) {
    if (bytes == sizeof(Word)) {
        *reinterpret_cast<Word*>(address) = word;
        return;
    }
    for (std::size_t i = 0; i < bytes; ++i) {
        address[i] = static_cast<std::byte>(word >> (8 * i));
    }
}

__global__ void copy_words(std::byte* destination, const std::byte* source, RowLayout layout) {
    visit_words(layout, [=](std::size_t offset, std::size_t bytes) {
        store_word(destination + offset, load_word(source + offset, bytes), bytes);
    });
}

__global__ void fill_words(std::byte* destination, RowLayout layout, Word first_word) {
    visit_words(layout, [=](std::size_t offset, std::size_t bytes) {
        store_word(destination + offset, compute_pattern_word(first_word, offset), bytes);
    });
}

__global__ void verify_words(const std::byte* source, RowLayout layout, Word first_word,
                             KernelResult* result) {
    visit_words(layout, [=](std::size_t offset, std::size_t bytes) {
        const Word mismatch_bits =
            load_word(source + offset, bytes) ^ compute_pattern_word(first_word, offset);
        if (mismatch_bits << (8 * (sizeof(Word) - bytes)) != 0) {
            update_minimum(result, offset);
        }
    });
}

__global__ void copy_vectors(Vector* __restrict__ destination, const Vector* __restrict__ source,
                             std::size_t vector_count) {
    for (auto i = get_thread_index(); i < vector_count; i += count_grid_threads()) {
        destination[i] = source[i];
    }
}

// Thread blocks alternate between the two copies. Two separate kernels would starve each other:
// on PCIe 5 they reach 29 and 38 GB/s, whereas this kernel reaches 41 GB/s in each direction.
__global__ void copy_both_vectors(Vector* first_destination, const Vector* first_source,
                                  Vector* second_destination, const Vector* second_source,
                                  std::size_t vector_count) {
    const auto i = (static_cast<std::size_t>(blockIdx.x / 2) * threads_per_block) + threadIdx.x;
    if (i < vector_count) {
        const bool is_second_copy = blockIdx.x % 2 != 0;
        (is_second_copy ? second_destination : first_destination)[i] =
            (is_second_copy ? second_source : first_source)[i];
    }
}

__global__ void fill_vectors(Vector* destination, std::size_t vector_count, Word first_word) {
    for (auto i = get_thread_index(); i < vector_count; i += count_grid_threads()) {
        const Word word = compute_pattern_word(first_word, i * sizeof(Vector));
        destination[i] = make_ulonglong2(word, word + DataPattern::word_increment);
    }
}

__global__ void verify_vectors(const Vector* __restrict__ source, std::size_t vector_count,
                               Word first_word, KernelResult* result) {
    const auto first_index =
        (static_cast<std::size_t>(blockIdx.x) * threads_per_block * loads_in_flight) + threadIdx.x;
    Vector
        loaded_vectors[loads_in_flight];  // NOLINT(*-avoid-c-arrays): std::array is not device code
#pragma unroll
    for (std::size_t load_index = 0; load_index < loads_in_flight; ++load_index) {
        const auto i = first_index + (load_index * threads_per_block);
        loaded_vectors[load_index] = source[i < vector_count ? i : 0];
    }
#pragma unroll
    for (std::size_t load_index = 0; load_index < loads_in_flight; ++load_index) {
        const auto i = first_index + (load_index * threads_per_block);
        const Word word = compute_pattern_word(first_word, i * sizeof(Vector));
        if (i < vector_count &&
            (loaded_vectors[load_index].x != word ||
             loaded_vectors[load_index].y != word + DataPattern::word_increment)) {
            update_minimum(result, (i * sizeof(Vector)) +
                                       (loaded_vectors[load_index].x == word ? sizeof(Word) : 0));
        }
    }
}

__global__ void chase_chain(const Word* chain, Word word_index, int step_count,
                            unsigned block_index, KernelResult* result) {
    if (blockIdx.x != block_index) {
        return;
    }
    for (int step = 0; step < step_count; ++step) {
        word_index = chain[word_index];
    }
    atomicMin(result, static_cast<KernelResult>(word_index));
}

// `multiplier` is always 1, passed as an argument to prevent constant folding. All values remain
// integers that a float represents exactly, so the expected result is known.
template <class Real>
__global__ void run_multiply_add(int round_count, Real multiplier, KernelResult* result) {
    Real sums[fma_chain_count];  // NOLINT(*-avoid-c-arrays): std::array is not device code
#pragma unroll
    for (int chain_index = 0; chain_index < fma_chain_count; ++chain_index) {
        sums[chain_index] = static_cast<Real>(threadIdx.x + chain_index);
    }
    for (int round = 0; round < round_count; ++round) {
#pragma unroll
        for (int step = 0; step < fma_unroll_factor * fma_chain_count; ++step) {
            sums[step % fma_chain_count] =
                fma(sums[step % fma_chain_count], multiplier, multiplier);
        }
    }
#pragma unroll
    for (int chain_index = 0; chain_index < fma_chain_count; ++chain_index) {
        if (sums[chain_index] !=
            static_cast<Real>(threadIdx.x + chain_index + (round_count * fma_unroll_factor))) {
            update_minimum(result, get_thread_index());
        }
    }
}

__global__ void run_empty_kernel() {}

__global__ void wait_at_gate(volatile GateFlags* flags, std::uint32_t sequence_number,
                             std::int64_t timeout_cycles) {
    // Accumulating differences tolerates wraparound of the narrow cycle counters of some GPUs.
    for (auto previous_clock = clock64(); flags->opened_sequence_number < sequence_number;) {
        const auto now = clock64();
        timeout_cycles -= now > previous_clock ? now - previous_clock : 0;
        previous_clock = now;
        if (timeout_cycles < 0) {
            flags->timed_out_sequence_number = sequence_number;
            return;
        }
    }
}

unsigned count_blocks(std::size_t thread_count, unsigned max_block_count = 0) {
    const auto block_count =
        static_cast<unsigned>((thread_count + threads_per_block - 1) / threads_per_block);
    return max_block_count == 0 ? block_count : std::min(block_count, max_block_count);
}

/// Returns the block's vector count, or 0 if the block is strided or ends in a partial vector.
std::size_t count_whole_vectors(MemoryBlock block) {
    return block.is_dense() && block.get_byte_count() % sizeof(Vector) == 0
               ? block.get_byte_count() / sizeof(Vector)
               : 0;
}

Vector* to_vectors(std::byte* data) {
    return reinterpret_cast<Vector*>(data);
}

const Vector* to_vectors(const std::byte* data) {
    return reinterpret_cast<const Vector*>(data);
}

/// Copies the bytes that follow the last whole vector of a dense copy.
void copy_remainder(StreamHandle stream, const CopyOperation& copy) {
    const auto remainder_bytes = copy.destination.get_byte_count() % sizeof(Vector);
    if (remainder_bytes != 0) {
        const auto copied_bytes = copy.destination.get_byte_count() - remainder_bytes;
        copy_words<<<1, threads_per_block, 0, stream>>>(copy.destination.data + copied_bytes,
                                                        copy.source + copied_bytes,
                                                        RowLayout({.width = remainder_bytes}));
    }
}

template <class... Kernels>
Error load_functions(Kernels*... kernels) {
    for (const void* kernel : {reinterpret_cast<const void*>(kernels)...}) {
        GPU(FuncAttributes) attributes{};
        if (const auto error = GPU(FuncGetAttributes)(&attributes, kernel); error != GPU(Success)) {
            return error;
        }
    }
    return GPU(Success);
}

}  // namespace

Error load_kernels() {
    return load_functions(copy_words, fill_words, verify_words, copy_vectors, copy_both_vectors,
                          fill_vectors, verify_vectors, chase_chain, run_multiply_add<float>,
                          run_multiply_add<double>, run_empty_kernel, wait_at_gate);
}

void launch_copy_kernel(StreamHandle stream, const CopyOperation& copy, unsigned max_block_count) {
    const auto vector_count = copy.destination.get_byte_count() / sizeof(Vector);
    if (!copy.destination.is_dense() || vector_count == 0) {
        const RowLayout layout(copy.destination);
        copy_words<<<count_blocks(layout.row_count * layout.words_per_row, max_block_count),
                     threads_per_block, 0, stream>>>(copy.destination.data, copy.source, layout);
        return;
    }
    copy_vectors<<<count_blocks(vector_count, max_block_count), threads_per_block, 0, stream>>>(
        to_vectors(copy.destination.data), to_vectors(copy.source), vector_count);
    copy_remainder(stream, copy);
}

void launch_copy_both_kernel(StreamHandle stream, const CopyOperation& first_copy,
                             const CopyOperation& second_copy) {
    if (const auto vector_count = first_copy.destination.get_byte_count() / sizeof(Vector);
        vector_count != 0) {
        copy_both_vectors<<<2 * count_blocks(vector_count), threads_per_block, 0, stream>>>(
            to_vectors(first_copy.destination.data), to_vectors(first_copy.source),
            to_vectors(second_copy.destination.data), to_vectors(second_copy.source), vector_count);
    }
    copy_remainder(stream, first_copy);
    copy_remainder(stream, second_copy);
}

void launch_fill_kernel(StreamHandle stream, MemoryBlock block, DataPattern pattern) {
    const RowLayout layout(block);
    if (const auto vector_count = count_whole_vectors(block); vector_count != 0) {
        fill_vectors<<<count_blocks(vector_count), threads_per_block, 0, stream>>>(
            to_vectors(block.data), vector_count, pattern.first_word);
    } else {
        fill_words<<<count_blocks(layout.row_count * layout.words_per_row), threads_per_block, 0,
                     stream>>>(block.data, layout, pattern.first_word);
    }
}

void launch_verify_kernel(StreamHandle stream, MemoryBlock block, DataPattern pattern,
                          KernelResult* result) {
    const RowLayout layout(block);
    if (const auto vector_count = count_whole_vectors(block); vector_count != 0) {
        const auto thread_count = (vector_count + loads_in_flight - 1) / loads_in_flight;
        verify_vectors<<<count_blocks(thread_count), threads_per_block, 0, stream>>>(
            to_vectors(block.data), vector_count, pattern.first_word, result);
    } else {
        verify_words<<<count_blocks(layout.row_count * layout.words_per_row), threads_per_block, 0,
                       stream>>>(block.data, layout, pattern.first_word, result);
    }
}

void launch_pointer_chase_kernel(StreamHandle stream, const PointerChase& chase, unsigned sm_count,
                                 KernelResult* result) {
    chase_chain<<<sm_count, 1, 0, stream>>>(reinterpret_cast<const Word*>(chase.chain),
                                            chase.start_index, chase.step_count,
                                            chase.block_index % sm_count, result);
}

double launch_multiply_add_kernel(StreamHandle stream, Precision precision, int round_count,
                                  unsigned block_count, KernelResult* result) {
    if (precision == Precision::fp32) {
        run_multiply_add<<<block_count, threads_per_block, 0, stream>>>(round_count, 1.0F, result);
    } else {
        run_multiply_add<<<block_count, threads_per_block, 0, stream>>>(round_count, 1.0, result);
    }
    return 2.0 * fma_chain_count * fma_unroll_factor * round_count * threads_per_block *
           block_count;
}

void launch_empty_kernel(StreamHandle stream) {
    run_empty_kernel<<<1, 1, 0, stream>>>();
}

void launch_gate_kernel(StreamHandle stream, GateFlags* flags, std::uint32_t sequence_number,
                        std::int64_t timeout_cycles) {
    wait_at_gate<<<1, 1, 0, stream>>>(flags, sequence_number, timeout_cycles);
}

}  // namespace linkmeter::gpu
