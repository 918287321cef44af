#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "model/result_enums.hpp"
#include "util/enum_names.hpp"

namespace linkmeter {

/// The hardware unit that performs a transfer: a DMA copy engine, or the SMs with a copy kernel.
enum class Engine : std::uint8_t { copy_engine, kernel };
constexpr auto get_enum_names(Engine /*tag*/) {
    return std::array{"copy_engine", "kernel"};
}

constexpr Method to_method(Engine engine) {
    return engine == Engine::kernel ? Method::kernel : Method::copy_engine;
}

/// The valid values of Transfer::memory_kind. A `staged` copy passes through pinned staging
/// buffers. StagedCopier does the staging for pageable host memory, and the GPU runtime does it
/// between two GPUs with P2P access disabled.
inline constexpr std::array transfer_memory_kinds{MemoryKind::device, MemoryKind::pinned,
                                                  MemoryKind::pageable, MemoryKind::write_combined,
                                                  MemoryKind::staged};

/// Rows of `width` bytes, `pitch` bytes apart, at both endpoints. All zero means contiguous.
struct Stride {
    std::size_t width = 0;
    std::size_t pitch = 0;

    bool operator==(const Stride&) const = default;
};

/// One directed copy with at least one GPU endpoint. Every traffic pattern is a list of these.
struct Transfer {
    std::string source;  ///< the id of a NUMA node or GPU, such as "numa0" or "gpu1"
    std::string destination;
    std::string executor;  ///< the id of the GPU that moves the data
    Engine engine = Engine::copy_engine;
    /// The memory kind of the host endpoint, or `device` between GPUs.
    MemoryKind memory_kind = MemoryKind::pinned;
    std::size_t bytes = 0;
    Stride stride;

    /// Whether enqueueing the copy can block the calling thread. Such a copy cannot be gated, so it
    /// runs alone and is timed with the host clock.
    [[nodiscard]] bool can_block_host() const {
        return memory_kind == MemoryKind::pageable || memory_kind == MemoryKind::staged;
    }
    bool operator==(const Transfer&) const = default;
};

}  // namespace linkmeter
