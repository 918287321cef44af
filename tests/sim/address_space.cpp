#include "tests/sim/address_space.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "util/units.hpp"

namespace linkmeter::sim {
namespace {

constexpr std::size_t sim_word_bytes = 8;

Address get_address(const std::byte* data) {
    return reinterpret_cast<Address>(data);
}

std::uint64_t compute_pattern_origin(MemoryBlock block, DataPattern pattern) {
    return pattern.first_word -
           (get_address(block.data) / sim_word_bytes * DataPattern::word_increment);
}

/// Calls visit(begin, end) for each row, or once for a dense block.
void visit_rows(MemoryBlock block, const auto& visit) {
    const auto row_count = block.is_dense() ? 1 : block.row_count;
    for (std::size_t row = 0; row < row_count; ++row) {
        const Address begin_address = get_address(block.data) + (row * block.pitch);
        visit(begin_address,
              begin_address + (block.is_dense() ? block.get_byte_count() : block.width));
    }
}

}  // namespace

std::byte* AddressSpace::allocate_region(std::size_t bytes, RegionKind kind,
                                         const std::string& location_id) {
    const Address base_address = next_address_;
    // Addresses are never reused and a gap follows each region, which detects invalid accesses.
    next_address_ += round_up(bytes + 1, 2 * MiB);
    regions_[base_address] = {.bytes = bytes, .kind = kind, .location_id = location_id};
    return reinterpret_cast<std::byte*>(base_address);
}

void AddressSpace::release_region(const std::byte* data) {
    const Address base_address = get_address(data);
    content_.assign_range(base_address, base_address + regions_.at(base_address).bytes, {});
    migrated_location_ids_.assign_range(base_address,
                                        base_address + regions_.at(base_address).bytes, {});
    regions_.erase(base_address);
}

Region& AddressSpace::get_region(MemoryBlock block) {
    const Address begin_address = get_address(block.data);
    const Address end_address = begin_address + ((block.row_count - 1) * block.pitch) + block.width;
    const auto next_region = regions_.upper_bound(begin_address);
    const auto region = next_region == regions_.begin() ? regions_.end() : std::prev(next_region);
    if (region == regions_.end() || end_address > region->first + region->second.bytes ||
        begin_address % sim_word_bytes != 0) {
        throw std::runtime_error("an illegal memory access was encountered");
    }
    return region->second;
}

std::size_t AddressSpace::count_allocated_bytes(const std::string& location_id,
                                                RegionKind kind) const {
    std::size_t bytes = 0;
    for (const auto& [base_address, region] : regions_) {
        bytes += (location_id.empty() || region.location_id == location_id) && region.kind == kind
                     ? region.bytes
                     : 0;
    }
    return bytes;
}

std::string AddressSpace::get_location_id(MemoryBlock block) {
    const auto& current_location_id = migrated_location_ids_.get_value(get_address(block.data));
    return current_location_id.empty() ? get_region(block).location_id : current_location_id;
}

void AddressSpace::migrate_block(MemoryBlock block, const std::string& location_id) {
    migrated_location_ids_.assign_range(
        get_address(block.data), get_address(block.data) + block.get_byte_count(), location_id);
}

void AddressSpace::fill_block(MemoryBlock block, DataPattern pattern) {
    visit_rows(block, [&](Address begin_address, Address end_address) {
        content_.assign_range(begin_address, end_address, {compute_pattern_origin(block, pattern)});
    });
}

void AddressSpace::copy_block(const CopyOperation& copy) {
    const Address address_shift = get_address(copy.destination.data) - get_address(copy.source);
    const std::uint64_t word_shift = (get_address(copy.destination.data) / sim_word_bytes) -
                                     (get_address(copy.source) / sim_word_bytes);
    std::vector<std::tuple<Address, Address, Content>> copied_intervals;
    visit_rows(get_source_block(copy), [&](Address row_begin, Address row_end) {
        content_.visit_intervals(
            row_begin, row_end, [&](Address begin_address, Address end_address, Content content) {
                if (content.origin) {
                    *content.origin +=
                        content.chain ? address_shift : -word_shift * DataPattern::word_increment;
                }
                copied_intervals.emplace_back(begin_address + address_shift,
                                              end_address + address_shift, std::move(content));
            });
    });
    for (const auto& [begin_address, end_address, content] : copied_intervals) {
        content_.assign_range(begin_address, end_address, content);
    }
}

void AddressSpace::corrupt_word(std::byte* word) {
    content_.assign_range(get_address(word), get_address(word) + 1, {});
}

std::optional<std::size_t> AddressSpace::verify_block(MemoryBlock block,
                                                      DataPattern pattern) const {
    const Content expected{compute_pattern_origin(block, pattern)};
    std::optional<std::size_t> mismatch_offset;
    visit_rows(block, [&](Address row_begin, Address row_end) {
        content_.visit_intervals(
            row_begin, row_end,
            [&](Address begin_address, Address /*end_address*/, const Content& content) {
                if (!mismatch_offset && content != expected) {
                    mismatch_offset =
                        (begin_address - get_address(block.data)) / sim_word_bytes * sim_word_bytes;
                }
            });
    });
    return mismatch_offset;
}

void AddressSpace::write_pointer_chain(std::byte* data,
                                       std::span<const std::uint64_t> word_indices) {
    const std::size_t bytes = (std::ranges::max(word_indices) + 1) * sim_word_bytes;
    get_region({data, bytes});
    content_.assign_range(
        get_address(data), get_address(data) + bytes,
        {get_address(data), std::make_shared<ChainData>(
                                ChainData{{word_indices.begin(), word_indices.end()}, bytes})});
}

std::uint64_t AddressSpace::chase_pointers(const std::byte* data, std::uint64_t start_index,
                                           std::size_t step_count) const {
    const auto& content = content_.get_value(get_address(data) + (start_index * sim_word_bytes));
    if (!content.chain || content.origin != get_address(data)) {
        return start_index;
    }
    const auto& word_indices = content.chain->word_indices;
    const auto chain_index = static_cast<std::size_t>(std::ranges::find(word_indices, start_index) -
                                                      word_indices.begin());
    return word_indices[(chain_index + step_count) % word_indices.size()];
}

std::size_t AddressSpace::get_chain_bytes(const std::byte* data) const {
    const auto& chain = content_.get_value(get_address(data)).chain;
    return chain ? chain->bytes : sim_word_bytes;
}

}  // namespace linkmeter::sim
