#pragma once

#include <cstdint>

#include "backend/device.hpp"
#include "backend/gpu/runtime_api.hpp"

// Kernel launchers. All addresses are device addresses. The caller checks errors with GetLastError.

namespace linkmeter::gpu {

inline constexpr int threads_per_block = 256;

/// A kernel's output word. Kernels update it only with an atomic minimum.
using KernelResult = unsigned long long;
inline constexpr KernelResult no_kernel_result = ~0ULL;

/// Resides in pinned host memory. A gate kernel spins until the host sets `opened_sequence_number`
/// to the gate's sequence number. Sequence numbers only increase, so no flag needs a reset.
struct GateFlags {
    std::uint32_t opened_sequence_number;
    std::uint32_t timed_out_sequence_number;
};

/// Loads all kernels eagerly. Lazy loading waits for an idle device, and would block on a closed
/// gate.
Error load_kernels();

/// A `max_block_count` of 0 selects a grid that covers the data in one pass, which is fastest.
void launch_copy_kernel(StreamHandle stream, const CopyOperation& copy, unsigned max_block_count);
void launch_copy_both_kernel(StreamHandle stream, const CopyOperation& first_copy,
                             const CopyOperation& second_copy);
void launch_fill_kernel(StreamHandle stream, MemoryBlock block, DataPattern pattern);
void launch_verify_kernel(StreamHandle stream, MemoryBlock block, DataPattern pattern,
                          KernelResult* result);
void launch_pointer_chase_kernel(StreamHandle stream, const PointerChase& chase, unsigned sm_count,
                                 KernelResult* result);
/// Returns the floating-point operation count of the launched kernel.
double launch_multiply_add_kernel(StreamHandle stream, Precision precision, int round_count,
                                  unsigned block_count, KernelResult* result);
void launch_empty_kernel(StreamHandle stream);
void launch_gate_kernel(StreamHandle stream, GateFlags* flags, std::uint32_t sequence_number,
                        std::int64_t timeout_cycles);

}  // namespace linkmeter::gpu
