#include "measure/host_pool.hpp"

#include <algorithm>

#include "measure/capacity.hpp"
#include "measure/locality.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t huge_page_bytes = 2 * MiB;

/// Fills `block` with up to 8 threads on `local_cores`, so that first touch places the pages on
/// those cores' NUMA node even if memory binding is not permitted.
void fill_in_parallel(Cpu& cpu, const CpuSet& local_cores, MemoryBlock block, DataPattern pattern) {
    const auto cores =
        local_cores.take_first(std::clamp(static_cast<int>(block.width / (32 * MiB)), 1, 8));
    const auto bytes_per_thread = round_up(block.width / cores.size(), huge_page_bytes);
    cpu.make_team(cores)->run_on_all_threads([&](int thread_index) {
        const auto offset = std::min(thread_index * bytes_per_thread, block.width);
        cpu.fill_block({.data = block.data + offset,
                        .width = std::min(bytes_per_thread, block.width - offset)},
                       pattern.advance_by(offset), StoreMode::streaming);
    });
}

}  // namespace

void HostPool::preallocate_arena(const Machine& machine, const NumaNode& numa_node, BufferRole role,
                                 std::size_t bytes) {
    if (bytes <= placement_->get_available_bytes(numa_node) / 4) {
        find_or_allocate_entry(machine, numa_node,
                               {numa_node.id, MemoryKind::pinned, role, Vendor::other}, bytes,
                               nullptr);
    }
}

HostArena HostPool::acquire_arena(const Machine& machine, const NumaNode& numa_node,
                                  MemoryKind memory_kind, BufferRole role, std::size_t bytes,
                                  GpuContext& gpu) {
    const auto allocator_vendor =
        memory_kind == MemoryKind::write_combined ? gpu.get_gpu().vendor : Vendor::other;
    auto& entry = find_or_allocate_entry(
        machine, numa_node, {numa_node.id, memory_kind, role, allocator_vendor}, bytes, &gpu);
    entry.is_in_use = true;
    if (auto& pin = entry.pin_by_vendor[gpu.get_gpu().vendor];
        memory_kind == MemoryKind::pinned && !pin) {
        pin = gpu.get_device().pin_host_memory(entry.arena.data, entry.bytes);
    }
    return entry.arena;
}

void HostPool::release_arenas() {
    for (auto& [key, entry] : entries_) {
        entry.is_in_use = false;
    }
}

HostPool::PoolEntry& HostPool::find_or_allocate_entry(const Machine& machine,
                                                      const NumaNode& numa_node, const PoolKey& key,
                                                      std::size_t bytes, GpuContext* gpu) {
    if (const auto existing_entry = entries_.find(key);
        existing_entry != entries_.end() && existing_entry->second.bytes >= bytes) {
        return existing_entry->second;
    }
    entries_.erase(key);
    PoolEntry entry{.bytes = round_up(bytes, huge_page_bytes)};
    ensure_capacity(numa_node, entry.bytes);

    const auto cores = find_nearest_cores(machine, numa_node);
    if (const auto memory_kind = std::get<MemoryKind>(key);
        memory_kind == MemoryKind::write_combined) {
        cpu_->make_team(cores.take_first(1))->run_on_all_threads([&](int /*thread_index*/) {
            entry.memory =
                gpu->get_device().allocate_pinned(entry.bytes, CachingMode::write_combined);
        });
    } else {
        entry.memory = placement_->allocate_memory(
            entry.bytes, numa_node,
            memory_kind == MemoryKind::pinned ? PageKind::huge : PageKind::regular);
    }
    entry.arena = {.data = entry.memory.get(), .pattern = {++arena_count_ * 0xA0761D6478BD642F}};
    fill_in_parallel(*cpu_, cores, {.data = entry.arena.data, .width = entry.bytes},
                     entry.arena.pattern);
    entry.arena.page_placement =
        placement_->verify_page_placement(entry.arena.data, entry.bytes, numa_node);
    return entries_.emplace(key, std::move(entry)).first->second;
}

void HostPool::ensure_capacity(const NumaNode& numa_node, std::size_t bytes) {
    if (bytes > get_usable_capacity(placement_->get_available_bytes(numa_node))) {
        std::erase_if(entries_, [](const auto& pool_item) { return !pool_item.second.is_in_use; });
        require_capacity(bytes, placement_->get_available_bytes(numa_node), numa_node.id);
    }
}

}  // namespace linkmeter
