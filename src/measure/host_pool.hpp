#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "backend/cpu/cpu.hpp"
#include "measure/gpu_context.hpp"
#include "measure/transfer.hpp"
#include "topology/placement.hpp"

namespace linkmeter {

/// Whether copies read or write a host buffer. The CPU fills a `source` buffer once and it is
/// read-only afterwards, so no case has to refill it.
enum class BufferRole : std::uint8_t { source, destination };

/// One host allocation, which a case divides into its buffers.
struct HostArena {
    std::byte* data = nullptr;
    DataPattern pattern;  ///< the content of a source arena
    std::string page_placement;
};

/// Host memory for GPU cases: one arena per NUMA node, memory kind and role. Each arena is
/// allocated and pinned once and then reused.
class HostPool {
public:
    HostPool(Placement& placement, Cpu& cpu) : placement_(&placement), cpu_(&cpu) {}

    /// Allocates and touches an arena that `acquire_arena` pins later. This needs no driver, so it
    /// can overlap driver start-up. Does nothing if `bytes` exceeds a quarter of the NUMA node's
    /// available memory.
    void preallocate_arena(const Machine& machine, const NumaNode& numa_node, BufferRole role,
                           std::size_t bytes);

    /// Returns an arena of at least `bytes` that `gpu` can copy to or from. Growing an arena
    /// reallocates it. Throws Unavailable if `bytes` exceeds half of the NUMA node's available
    /// memory.
    HostArena acquire_arena(const Machine& machine, const NumaNode& numa_node,
                            MemoryKind memory_kind, BufferRole role, std::size_t bytes,
                            GpuContext& gpu);

    /// Marks all arenas as unused, so that a later allocation that does not fit may free them.
    void release_arenas();

private:
    /// The NUMA node id, memory kind, role and vendor. The vendor identifies the GPU runtime that
    /// allocated the memory, and is `Vendor::other` if no runtime did.
    using PoolKey = std::tuple<std::string, MemoryKind, BufferRole, Vendor>;
    struct PoolEntry {
        HostArena arena;
        std::size_t bytes = 0;
        bool is_in_use = false;
        Allocation memory;
        std::map<Vendor, Allocation> pin_by_vendor;
    };

    PoolEntry& find_or_allocate_entry(const Machine& machine, const NumaNode& numa_node,
                                      const PoolKey& key, std::size_t bytes, GpuContext* gpu);
    void ensure_capacity(const NumaNode& numa_node, std::size_t bytes);

    Placement* placement_;
    Cpu* cpu_;
    std::map<PoolKey, PoolEntry> entries_;
    std::uint64_t arena_count_ = 0;
};

}  // namespace linkmeter
