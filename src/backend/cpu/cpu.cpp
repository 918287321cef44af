#include "backend/cpu/cpu.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "backend/cpu/cache_flush.hpp"
#include "backend/cpu/line_kernels.hpp"
#include "backend/cpu/thread_team.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using Word = std::uint64_t;

/// Byte offsets of one row of a block: an unaligned head, whole cache lines, and an unaligned tail.
struct RowLayout {
    RowLayout(const MemoryBlock& block, std::size_t row_index)
        : begin_offset(row_index * block.pitch),
          end_offset(begin_offset + block.width),
          lines_begin_offset(std::min(round_up(begin_offset, cache_line_bytes), end_offset)),
          line_count((end_offset - lines_begin_offset) / cache_line_bytes),
          lines_end_offset(lines_begin_offset + (line_count * cache_line_bytes)) {}

    std::size_t begin_offset;
    std::size_t end_offset;
    std::size_t lines_begin_offset;
    std::size_t line_count;
    std::size_t lines_end_offset;
};

MemoryBlock merge_dense_rows(const MemoryBlock& block) {
    return block.is_dense() ? MemoryBlock{.data = block.data, .width = block.get_byte_count()}
                            : block;
}

void fill_words(std::byte* data, std::size_t begin_offset, std::size_t end_offset,
                DataPattern pattern) {
    for (std::size_t offset = begin_offset; offset < end_offset; offset += sizeof(Word)) {
        const Word word = pattern.advance_by(offset).first_word;
        std::memcpy(data + offset, &word, std::min(sizeof(Word), end_offset - offset));
    }
}

std::optional<std::size_t> verify_words(const std::byte* data, std::size_t begin_offset,
                                        std::size_t end_offset, DataPattern pattern) {
    for (std::size_t offset = begin_offset; offset < end_offset; offset += sizeof(Word)) {
        const Word word = pattern.advance_by(offset).first_word;
        if (std::memcmp(data + offset, &word, std::min(sizeof(Word), end_offset - offset)) != 0) {
            return offset;
        }
    }
    return std::nullopt;
}

std::optional<std::size_t> verify_row(const std::byte* data, const RowLayout& row,
                                      DataPattern pattern) {
    if (const auto mismatch_offset =
            verify_words(data, row.begin_offset, row.lines_begin_offset, pattern)) {
        return mismatch_offset;
    }
    if (row.line_count > 0 && !verify_lines(data + row.lines_begin_offset, row.line_count,
                                            pattern.advance_by(row.lines_begin_offset))) {
        // `verify_lines` returns no offset, so the lines are read again word by word. If the
        // mismatch does not recur, it is reported at the offset of the first line.
        return verify_words(data, row.lines_begin_offset, row.lines_end_offset, pattern)
            .value_or(row.lines_begin_offset);
    }
    return verify_words(data, row.lines_end_offset, row.end_offset, pattern);
}

class HostCpu final : public Cpu {
public:
    explicit HostCpu(Placement& placement) : placement_(&placement) {}

    double get_time_seconds() override { return get_steady_seconds(); }
    std::string get_instruction_set() override { return get_vector_instruction_set(); }
    std::unique_ptr<ThreadTeam> make_team(const CpuSet& cpus) override {
        return make_thread_team(*placement_, cpus);
    }

    void fill_block(MemoryBlock block, DataPattern pattern, StoreMode store_mode) override {
        block = merge_dense_rows(block);
        for (std::size_t i = 0; i < block.row_count; ++i) {
            const RowLayout row(block, i);
            fill_words(block.data, row.begin_offset, row.lines_begin_offset, pattern);
            if (row.line_count > 0) {
                fill_lines(block.data + row.lines_begin_offset, row.line_count,
                           pattern.advance_by(row.lines_begin_offset), store_mode);
            }
            fill_words(block.data, row.lines_end_offset, row.end_offset, pattern);
        }
    }

    std::optional<std::size_t> verify_block(MemoryBlock block, DataPattern pattern) override {
        block = merge_dense_rows(block);
        for (std::size_t i = 0; i < block.row_count; ++i) {
            if (const auto mismatch_offset = verify_row(block.data, RowLayout(block, i), pattern)) {
                return mismatch_offset;
            }
        }
        return std::nullopt;
    }

    void copy_bytes(std::byte* destination, const std::byte* source, std::size_t bytes,
                    StoreMode store_mode) override {
        const std::size_t aligned_bytes = bytes - (bytes % cache_line_bytes);
        copy_lines(destination, source, aligned_bytes / cache_line_bytes, store_mode);
        std::copy(source + aligned_bytes, source + bytes, destination + aligned_bytes);
    }

    void write_pointer_chain(std::byte* data, std::span<const Word> word_indices) override {
        auto* chain = reinterpret_cast<Word*>(data);
        for (std::size_t i = 0; i < word_indices.size(); ++i) {
            chain[word_indices[i]] = word_indices[i + 1 < word_indices.size() ? i + 1 : 0];
        }
    }

    void evict_cache_lines(const std::byte* data, std::span<const Word> word_indices) override {
        for (const Word word_index : word_indices) {
            flush_cache_line(data + (word_index * sizeof(Word)));
        }
        wait_for_flushes();
    }

    Word chase_pointers(const std::byte* data, Word word_index, std::size_t step_count) override {
        const auto* chain = reinterpret_cast<const Word*>(data);
        for (; step_count > 0; --step_count) {
            word_index = chain[word_index];
        }
        return word_index;
    }

    bool run_ping_pong(std::byte* line, int side_index, int round_count) override {
        const std::atomic_ref<Word> counter(*reinterpret_cast<Word*>(line));
        bool is_in_sequence = true;
        for (Word expected_value = side_index; round_count > 0;
             --round_count, expected_value += 2) {
            Word observed_value = 0;
            for (SpinWait spin_wait;
                 (observed_value = counter.load(std::memory_order_acquire)) < expected_value;) {
                spin_wait.wait_one_iteration();
            }
            is_in_sequence = is_in_sequence && observed_value == expected_value;
            // Increment the observed value, so that a corrupted counter cannot deadlock the other
            // thread.
            counter.store(observed_value + 1, std::memory_order_release);
        }
        return is_in_sequence;
    }

private:
    Placement* placement_;
};

}  // namespace

std::unique_ptr<Cpu> make_cpu(Placement& placement) {
    return std::make_unique<HostCpu>(placement);
}

}  // namespace linkmeter
