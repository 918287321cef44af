#include "measure/pointer_chain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>

#include "measure/data_mismatch_error.hpp"

namespace linkmeter {

PointerChain::PointerChain(std::size_t bytes, std::size_t stride_bytes)
    : word_indices_(bytes / stride_bytes) {
    if (word_indices_.empty()) {
        throw std::invalid_argument(fmt::format(
            "pointer chain: working set of {} bytes is smaller than the stride of {} bytes", bytes,
            stride_bytes));
    }
    for (std::size_t i = 0; i < word_indices_.size(); ++i) {
        word_indices_[i] = i * (stride_bytes / sizeof(std::uint64_t));
    }
    // The seed is fixed so that results are comparable between runs.
    std::shuffle(word_indices_.begin() + 1, word_indices_.end(),
                 std::mt19937_64(word_indices_.size()));
}

void verify_chase_end(const PointerChain& chain, std::size_t step_count,
                      std::optional<std::uint64_t> final_word_index, std::string_view reader_name,
                      std::string_view memory_description) {
    const auto expected_word_index = chain.get_word_index_after(step_count);
    if (final_word_index != expected_word_index) {
        throw DataMismatchError(fmt::format(
            "{}: pointer chase in {} ended at index {}, expected {}", reader_name,
            memory_description, final_word_index ? std::to_string(*final_word_index) : "unknown",
            expected_word_index));
    }
}

}  // namespace linkmeter
