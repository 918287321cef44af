#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/device.hpp"
#include "tests/sim/interval_map.hpp"

namespace linkmeter::sim {

enum class RegionKind : std::uint8_t { pageable, pinned, device, managed };

struct Region {
    std::size_t bytes = 0;
    RegionKind kind = RegionKind::pageable;
    std::string location_id;  ///< a NUMA node or a GPU; for managed memory, its host NUMA node
    std::optional<MemoryAdvice> advice;
    int pending_operation_count = 0;
};

/// A virtual address space without backing memory. Contents are stored symbolically, so the cost of
/// a fill, copy or verification is independent of its size, and stale or misplaced data is still
/// detected.
class AddressSpace {
public:
    std::byte* allocate_region(std::size_t bytes, RegionKind kind, const std::string& location_id);
    void release_region(const std::byte* data);
    /// Throws unless a single allocation contains the whole block.
    Region& get_region(MemoryBlock block);
    [[nodiscard]] std::size_t count_allocated_bytes(const std::string& location_id,
                                                    RegionKind kind) const;

    /// For managed memory, returns the current location of the block's first page.
    std::string get_location_id(MemoryBlock block);
    void migrate_block(MemoryBlock block, const std::string& location_id);

    void fill_block(MemoryBlock block, DataPattern pattern);
    void copy_block(const CopyOperation& copy);
    void corrupt_word(std::byte* word);
    [[nodiscard]] std::optional<std::size_t> verify_block(MemoryBlock block,
                                                          DataPattern pattern) const;
    void write_pointer_chain(std::byte* data, std::span<const std::uint64_t> word_indices);
    [[nodiscard]] std::uint64_t chase_pointers(const std::byte* data, std::uint64_t start_index,
                                               std::size_t step_count) const;
    /// Returns the size of the pointer chain at `data`.
    [[nodiscard]] std::size_t get_chain_bytes(const std::byte* data) const;

private:
    struct ChainData {
        std::vector<std::uint64_t> word_indices;
        std::size_t bytes;
    };
    struct Content {
        /// For a data pattern, the word that the pattern would have at address 0. For a pointer
        /// chain, the chain's base address. Unset for undefined data.
        std::optional<std::uint64_t> origin;
        std::shared_ptr<const ChainData> chain;

        bool operator==(const Content&) const = default;
    };

    std::map<Address, Region> regions_;
    Address next_address_ = Address{1} << 44U;
    IntervalMap<Content> content_;
    IntervalMap<std::string> migrated_location_ids_;
};

inline MemoryBlock get_source_block(const CopyOperation& copy) {
    auto block = copy.destination;
    block.data = const_cast<std::byte*>(copy.source);
    return block;
}

}  // namespace linkmeter::sim
