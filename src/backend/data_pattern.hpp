#pragma once

#include <cstddef>
#include <cstdint>

namespace linkmeter {

/// Test data: 64-bit word i holds first_word + i * word_increment. No word repeats, which detects
/// misplaced data, and two data patterns differ in every word, which detects stale data. Generating
/// the data costs one vector addition per store.
struct DataPattern {
    static constexpr std::uint64_t word_increment = 0x9E3779B97F4A7C15;

    std::uint64_t first_word = 0;

    /// Returns the data pattern whose first word is this pattern's word at byte `offset`. `offset`
    /// must be a multiple of 8.
    [[nodiscard]] constexpr DataPattern advance_by(std::size_t offset) const {
        return {first_word + (offset / sizeof(first_word) * word_increment)};
    }
    bool operator==(const DataPattern&) const = default;
};

/// `row_count` rows of `width` bytes that start `pitch` bytes apart. `data` is aligned to 64 bytes
/// and `pitch` to 8. The gaps between rows are neither written nor verified, but they count toward
/// the byte offset that selects a word of a DataPattern.
struct MemoryBlock {
    std::byte* data = nullptr;
    std::size_t width = 0;
    std::size_t row_count = 1;
    std::size_t pitch = 0;

    [[nodiscard]] constexpr std::size_t get_byte_count() const { return width * row_count; }
    [[nodiscard]] constexpr bool is_dense() const { return row_count == 1 || width == pitch; }
};

}  // namespace linkmeter
