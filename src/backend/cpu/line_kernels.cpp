#include "backend/cpu/line_kernels.hpp"

#include <array>
#include <cstdint>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/line_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace linkmeter::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Word = std::uint64_t;
constexpr std::size_t words_per_line = cache_line_bytes / sizeof(Word);
using Tag = hn::CappedTag<Word, words_per_line>;
using Vector = hn::Vec<Tag>;

HWY_INLINE Vector make_first_vector(DataPattern pattern) {
    static constexpr auto lane_offsets = [] {
        std::array<Word, words_per_line> words{};
        for (std::size_t i = 0; i < words_per_line; ++i) {
            words.at(i) = i * DataPattern::word_increment;
        }
        return words;
    }();
    return hn::Add(hn::Set(Tag(), pattern.first_word), hn::LoadU(Tag(), lane_offsets.data()));
}

/// Returns the addend that advances a pattern vector by `word_count` words.
HWY_INLINE Vector make_increment_vector(std::size_t word_count) {
    return hn::Set(Tag(), word_count * DataPattern::word_increment);
}

template <StoreMode store_mode>
HWY_INLINE void store_vector(Vector vector, Word* destination) {
    if constexpr (store_mode == StoreMode::streaming) {
        hn::Stream(vector, Tag(), destination);
    } else {
        hn::Store(vector, Tag(), destination);
    }
}

/// Returns the length of each of `segment_count` segments that are traversed in an interleaved
/// order; the remainder follows the last segment. Several segments let the hardware prefetchers
/// keep more lines in flight. The skew avoids a power-of-two distance between segments, at which
/// they would conflict in cache sets and memory banks.
constexpr std::size_t compute_segment_words(std::size_t word_count, std::size_t segment_count = 2) {
    constexpr std::size_t skew_lines = 17;
    const std::size_t segment_lines = word_count / words_per_line / segment_count;
    return (segment_lines > 8 * skew_lines ? segment_lines - skew_lines : segment_lines) *
           words_per_line;
}

/// Selects between two read configurations: four segments with prefetches into L2, which is
/// fastest on a Xeon, and two segments with prefetches into L1, which is fastest on an EPYC. An
/// EPYC is 10% slower with the Xeon's configuration.
bool should_prefetch_to_l2() {
#if HWY_ARCH_X86
    return __builtin_cpu_is("intel");
#else
    return false;
#endif
}

/// Comparisons occupy reorder buffer entries that plain loads would use to run ahead, so lines are
/// prefetched explicitly. A prefetch past the end of the buffer cannot fault.
template <bool uses_l2_prefetch>
HWY_INLINE void prefetch_line(const Word* line) {
    constexpr std::uintptr_t distance_bytes = 1024;
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(line) + distance_bytes), 0,
        uses_l2_prefetch ? 2 : 3);
}

/// Returns the first vector of the next line.
template <StoreMode store_mode>
HWY_INLINE Vector fill_line(Word* line, Vector next_vector) {
    for (std::size_t word_index = 0; word_index < words_per_line; word_index += hn::Lanes(Tag())) {
        store_vector<store_mode>(next_vector, line + word_index);
        next_vector = hn::Add(next_vector, make_increment_vector(hn::Lanes(Tag())));
    }
    return next_vector;
}

template <StoreMode store_mode>
HWY_INLINE void copy_line(Word* destination, const Word* source, bool uses_l2_prefetch) {
    if (uses_l2_prefetch) {
        prefetch_line<true>(source);
    }
    for (std::size_t word_index = 0; word_index < words_per_line; word_index += hn::Lanes(Tag())) {
        store_vector<store_mode>(hn::Load(Tag(), source + word_index), destination + word_index);
    }
}

template <StoreMode store_mode>
void fill_segments(Word* data, std::size_t word_count, DataPattern pattern) {
    // Streaming stores do not read the overwritten lines, so they gain nothing from interleaving.
    // With a segment length of 0, the second loop writes all lines in order.
    const std::size_t segment_words =
        store_mode == StoreMode::streaming ? 0 : compute_segment_words(word_count);
    auto first_segment_vector = make_first_vector(pattern);
    auto second_segment_vector =
        hn::Add(first_segment_vector, make_increment_vector(segment_words));
    for (std::size_t word_index = 0; word_index < segment_words; word_index += words_per_line) {
        first_segment_vector = fill_line<store_mode>(data + word_index, first_segment_vector);
        second_segment_vector =
            fill_line<store_mode>(data + segment_words + word_index, second_segment_vector);
    }
    for (std::size_t word_index = 2 * segment_words; word_index < word_count;
         word_index += words_per_line) {
        second_segment_vector = fill_line<store_mode>(data + word_index, second_segment_vector);
    }
}

template <StoreMode store_mode>
void copy_segments(Word* destination, const Word* source, std::size_t word_count) {
    const bool uses_l2_prefetch = should_prefetch_to_l2();
    const std::size_t segment_words = compute_segment_words(word_count);
    for (std::size_t word_index = 0; word_index < segment_words; word_index += words_per_line) {
        copy_line<store_mode>(destination + word_index, source + word_index, uses_l2_prefetch);
        copy_line<store_mode>(destination + segment_words + word_index,
                              source + segment_words + word_index, uses_l2_prefetch);
    }
    for (std::size_t word_index = 2 * segment_words; word_index < word_count;
         word_index += words_per_line) {
        copy_line<store_mode>(destination + word_index, source + word_index, uses_l2_prefetch);
    }
}

void fill_vectorized(std::byte* data, std::size_t line_count, DataPattern pattern,
                     StoreMode store_mode) {
    auto* words = reinterpret_cast<Word*>(data);
    if (store_mode == StoreMode::streaming) {
        fill_segments<StoreMode::streaming>(words, line_count * words_per_line, pattern);
        hwy::FlushStream();
    } else {
        fill_segments<StoreMode::cached>(words, line_count * words_per_line, pattern);
    }
}

void copy_vectorized(std::byte* destination, const std::byte* source, std::size_t line_count,
                     StoreMode store_mode) {
    auto* destination_words = reinterpret_cast<Word*>(destination);
    const auto* source_words = reinterpret_cast<const Word*>(source);
    if (store_mode == StoreMode::streaming) {
        copy_segments<StoreMode::streaming>(destination_words, source_words,
                                            line_count * words_per_line);
        hwy::FlushStream();
    } else {
        copy_segments<StoreMode::cached>(destination_words, source_words,
                                         line_count * words_per_line);
    }
}

/// Accumulates differing bits in `mismatch_bits` and advances `expected_vector` to the next line.
template <bool uses_l2_prefetch>
HWY_INLINE void compare_line(const Word* line, Vector& expected_vector, Vector& mismatch_bits) {
    prefetch_line<uses_l2_prefetch>(line);
    for (std::size_t word_index = 0; word_index < words_per_line; word_index += hn::Lanes(Tag())) {
        mismatch_bits =
            hn::Or(mismatch_bits, hn::Xor(expected_vector, hn::Load(Tag(), line + word_index)));
        expected_vector = hn::Add(expected_vector, make_increment_vector(hn::Lanes(Tag())));
    }
}

template <bool uses_l2_prefetch>
bool verify_segments(const Word* words, std::size_t word_count, DataPattern pattern) {
    constexpr std::size_t segment_count = uses_l2_prefetch ? 4 : 2;
    const std::size_t segment_words = compute_segment_words(word_count, segment_count);
    const std::size_t last_segment_offset = (segment_count - 1) * segment_words;
    // Each segment's expected data has its own variable, because scalable vector types cannot be
    // array elements.
    auto first_segment_vector = make_first_vector(pattern);
    [[maybe_unused]] auto second_segment_vector =
        hn::Add(first_segment_vector, make_increment_vector(segment_words));
    [[maybe_unused]] auto third_segment_vector =
        hn::Add(first_segment_vector, make_increment_vector(2 * segment_words));
    auto last_segment_vector =
        hn::Add(first_segment_vector, make_increment_vector(last_segment_offset));
    auto mismatch_bits = hn::Zero(Tag());
    for (std::size_t word_index = 0; word_index < segment_words; word_index += words_per_line) {
        compare_line<uses_l2_prefetch>(words + word_index, first_segment_vector, mismatch_bits);
        if constexpr (uses_l2_prefetch) {
            compare_line<uses_l2_prefetch>(words + segment_words + word_index,
                                           second_segment_vector, mismatch_bits);
            compare_line<uses_l2_prefetch>(words + (2 * segment_words) + word_index,
                                           third_segment_vector, mismatch_bits);
        }
        compare_line<uses_l2_prefetch>(words + last_segment_offset + word_index,
                                       last_segment_vector, mismatch_bits);
    }
    for (std::size_t word_index = segment_count * segment_words; word_index < word_count;
         word_index += words_per_line) {
        compare_line<uses_l2_prefetch>(words + word_index, last_segment_vector, mismatch_bits);
    }
    return hn::AllTrue(Tag(), hn::Eq(mismatch_bits, hn::Zero(Tag())));
}

bool verify_vectorized(const std::byte* data, std::size_t line_count, DataPattern pattern) {
    const auto* words = reinterpret_cast<const Word*>(data);
    return (should_prefetch_to_l2()
                ? verify_segments<true>
                : verify_segments<false>)(words, line_count * words_per_line, pattern);
}

const char* get_target_name() {
    return hwy::TargetName(HWY_TARGET);
}

}  // namespace
}  // namespace linkmeter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linkmeter {

HWY_EXPORT(fill_vectorized);
HWY_EXPORT(copy_vectorized);
HWY_EXPORT(verify_vectorized);
HWY_EXPORT(get_target_name);

std::string get_vector_instruction_set() {
    const std::string name = HWY_DYNAMIC_DISPATCH(get_target_name)();
    return name.starts_with("AVX3") ? "AVX-512" : name;
}

void fill_lines(std::byte* data, std::size_t line_count, DataPattern pattern,
                StoreMode store_mode) {
    HWY_DYNAMIC_DISPATCH(fill_vectorized)(data, line_count, pattern, store_mode);
}

bool verify_lines(const std::byte* data, std::size_t line_count, DataPattern pattern) {
    return HWY_DYNAMIC_DISPATCH(verify_vectorized)(data, line_count, pattern);
}

void copy_lines(std::byte* destination, const std::byte* source, std::size_t line_count,
                StoreMode store_mode) {
    HWY_DYNAMIC_DISPATCH(copy_vectorized)(destination, source, line_count, store_mode);
}

}  // namespace linkmeter
#endif
