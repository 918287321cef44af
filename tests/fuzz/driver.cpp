#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <string>

#include "tests/fuzz/target.hpp"

namespace {

struct TextSpan {
    std::size_t offset;
    std::size_t length;
};

TextSpan find_token_span(const std::string& text, const char* delimiters, std::size_t position) {
    const auto start = text.find_last_of(delimiters, position) + 1;
    return {start, std::min(text.find_first_of(delimiters, start), text.size()) - start};
}

/// Random byte changes rarely pass a parser, so this function mutates whole tokens. `mutation_kind`
/// 0 replaces or deletes a line, 1 replaces or deletes a word, 2 and 3 copy the value that follows
/// the same key elsewhere in `text`, and 4 and 5 substitute an extreme number.
void mutate_token(std::string& text, std::minstd_rand& random_engine) {
    constexpr const char* word_delimiters = " \n\",:=/[]{}()";
    constexpr std::array extreme_values{
        "0",          "1",     "-1",     "64",   "65536",
        "2147483646", "1e308", "1e-308", "null", "18446744073709540000"};
    const auto pick_position = [&] { return random_engine() % (text.size() + 1); };
    const auto mutation_kind = random_engine() % 6;
    const auto* delimiters = mutation_kind == 0 ? "\n" : word_delimiters;
    const auto position =
        mutation_kind > 3 ? text.find_first_of("0123456789", pick_position()) : pick_position();
    const auto target_span = find_token_span(text, delimiters, position);
    std::string replacement;
    if (mutation_kind > 3) {
        replacement = extreme_values.at(random_engine() % extreme_values.size());
    } else if (mutation_kind > 1) {
        const auto key_length = std::min<std::size_t>(target_span.offset, 5);
        const auto key_position =
            text.find(text.substr(target_span.offset - key_length, key_length), pick_position());
        const auto source_span = key_position == std::string::npos
                                     ? target_span
                                     : find_token_span(text, delimiters, key_position + key_length);
        replacement = text.substr(source_span.offset, source_span.length);
    } else if (random_engine() % 2 == 0) {
        const auto source_span = find_token_span(text, delimiters, pick_position());
        replacement = text.substr(source_span.offset, source_span.length);
    }
    text.replace(target_span.offset, target_span.length, replacement);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
    std::minstd_rand random_engine(seed);
    if (random_engine() % 4 == 0) {
        return LLVMFuzzerMutate(data, size, max_size);
    }
    std::string text(data, data + size);
    mutate_token(text, random_engine);
    text.resize(std::min(text.size(), max_size));
    std::ranges::copy(text, data);
    return text.size();
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    linkmeter::try_call([&] {
        linkmeter::fuzz_input({reinterpret_cast<const char*>(data), size});
        return true;
    });
    return 0;
}
}
// NOLINTEND(readability-identifier-naming)
