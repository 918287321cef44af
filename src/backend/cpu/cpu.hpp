#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backend/data_pattern.hpp"
#include "model/cpu_set.hpp"

namespace linkmeter {

class Placement;

/// Streaming (non-temporal) stores bypass the caches and avoid reading each overwritten line.
enum class StoreMode : std::uint8_t { streaming, cached };

/// A persistent set of threads, each bound to one hardware thread and reused across samples.
class ThreadTeam {
public:
    virtual ~ThreadTeam() = default;

    /// Starts work(thread_index) on all threads simultaneously. Returns the seconds from the first
    /// start to the last end. Rethrows an exception thrown by any thread.
    virtual double run_on_all_threads(const std::function<void(int thread_index)>& work) = 0;
    /// False if binding any thread failed. That thread then runs without CPU affinity.
    [[nodiscard]] virtual bool are_threads_bound() const = 0;
};

/// Host memory operations and the host clock. All measurements use this interface, so that tests
/// can substitute a simulated node. Thread-safe.
class Cpu {
public:
    virtual ~Cpu() = default;

    /// Returns the time of a monotonic clock.
    virtual double get_time_seconds() = 0;
    /// Returns the name of the vector instruction set in use, such as "AVX-512".
    virtual std::string get_instruction_set() = 0;
    /// Thread i runs on cpus.ids[i].
    virtual std::unique_ptr<ThreadTeam> make_team(const CpuSet& cpus) = 0;

    virtual void fill_block(MemoryBlock block, DataPattern pattern, StoreMode store_mode) = 0;
    /// Reads the block and returns the byte offset of the first mismatching word, if any.
    virtual std::optional<std::size_t> verify_block(MemoryBlock block, DataPattern pattern) = 0;
    /// Both pointers must be aligned to 64 bytes.
    virtual void copy_bytes(std::byte* destination, const std::byte* source, std::size_t bytes,
                            StoreMode store_mode) = 0;

    /// Links the 64-bit words at `word_indices` into a cycle, a pointer chain: each word stores the
    /// index of the next word.
    virtual void write_pointer_chain(std::byte* data,
                                     std::span<const std::uint64_t> word_indices) = 0;
    /// Flushes the cache lines of the words at `word_indices` from every cache level.
    virtual void evict_cache_lines(const std::byte* data,
                                   std::span<const std::uint64_t> word_indices) = 0;
    /// Follows the pointer chain from `word_index` for `step_count` loads and returns the final
    /// word index.
    virtual std::uint64_t chase_pointers(const std::byte* data, std::uint64_t word_index,
                                         std::size_t step_count) = 0;
    /// Two threads (`side_index` 0 and 1) alternately increment the 64-bit word at `line` from
    /// zero, `round_count` times each. Returns false if this thread observed an out-of-sequence
    /// value.
    virtual bool run_ping_pong(std::byte* line, int side_index, int round_count) = 0;
};

std::unique_ptr<Cpu> make_cpu(Placement& placement);

}  // namespace linkmeter
