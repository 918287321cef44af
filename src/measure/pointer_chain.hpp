#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace linkmeter {

/// A random cycle through a working set, for pointer-chase latency measurements. It visits one
/// 64-bit word every `stride_bytes`. `Cpu::write_pointer_chain` writes it to memory.
class PointerChain {
public:
    /// `stride_bytes` must be a multiple of 8 and at most `bytes`.
    PointerChain(std::size_t bytes, std::size_t stride_bytes);

    /// The number of words in one cycle.
    [[nodiscard]] std::size_t get_length() const { return word_indices_.size(); }
    /// The index of the word reached after `step_count` steps from word 0.
    [[nodiscard]] std::uint64_t get_word_index_after(std::size_t step_count) const {
        return word_indices_[step_count % word_indices_.size()];
    }
    /// The word indices in traversal order.
    [[nodiscard]] std::span<const std::uint64_t> get_word_indices() const { return word_indices_; }

private:
    std::vector<std::uint64_t> word_indices_;
};

/// Throws DataMismatchError unless `final_word_index` is the index reached after `step_count` steps
/// from word 0. An empty `final_word_index` means that the kernel stored no result. `reader_name`
/// and `memory_description` appear only in the error message.
void verify_chase_end(const PointerChain& chain, std::size_t step_count,
                      std::optional<std::uint64_t> final_word_index, std::string_view reader_name,
                      std::string_view memory_description);

}  // namespace linkmeter
