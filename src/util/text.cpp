#include "util/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

namespace linkmeter {
namespace {

/// Returns the code point and its length in bytes. Invalid UTF-8 gives code point 0.
std::pair<char32_t, std::size_t> decode_first_character(std::string_view text) {
    constexpr std::array<char32_t, 5> min_code_points{0, 0, 0x80, 0x800, 0x10000};
    const auto lead_byte = static_cast<unsigned char>(text.front());
    const std::size_t byte_count = std::countl_one(lead_byte);
    if (byte_count < 2 || byte_count > 4 || byte_count > text.size()) {
        return {byte_count == 0 ? lead_byte : 0, 1};
    }
    char32_t code_point = lead_byte & (0x7FU >> byte_count);
    for (const unsigned char byte : text.substr(1, byte_count - 1)) {
        if ((byte & 0xC0U) != 0x80) {
            return {0, 1};
        }
        code_point = code_point << 6U | (byte & 0x3FU);
    }
    const bool is_valid = code_point >= min_code_points.at(byte_count) && code_point <= 0x10FFFF &&
                          (code_point < 0xD800 || code_point > 0xDFFF);
    return {is_valid ? code_point : 0, byte_count};
}

}  // namespace

std::string trim_whitespace(std::string_view text) {
    constexpr std::string_view whitespace = " \t\r\n";
    const auto start = text.find_first_not_of(whitespace);
    if (start == std::string_view::npos) {
        return {};
    }
    return std::string(text.substr(start, text.find_last_not_of(whitespace) - start + 1));
}

std::string to_lower_case(std::string_view text) {
    std::string lower(text);
    std::ranges::transform(lower, lower.begin(),
                           [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return lower;
}

std::string to_upper_case(std::string_view text) {
    std::string upper(text);
    std::ranges::transform(upper, upper.begin(),
                           [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    return upper;
}

std::vector<std::string> split_string(std::string_view text, std::string_view separator) {
    std::vector<std::string> tokens;
    for (std::size_t start = 0; start <= text.size();) {
        const auto end = std::min(text.find(separator, start), text.size());
        if (auto token = trim_whitespace(text.substr(start, end - start)); !token.empty()) {
            tokens.push_back(std::move(token));
        }
        start = end + separator.size();
    }
    return tokens;
}

std::string join_strings(const std::vector<std::string>& tokens, std::string_view separator) {
    return fmt::format("{}", fmt::join(tokens, separator));
}

std::string format_count(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string sanitize_text(std::string_view text) {
    std::string sanitized;
    sanitized.reserve(text.size());
    while (!text.empty()) {
        const auto [code_point, byte_count] = decode_first_character(text);
        // Forbid C0 and C1 controls (some terminals treat U+009B as an escape), line separators and
        // bidirectional controls (U+2028-202E, U+2066-2069), and U+FFFE and U+FFFF, which are
        // invalid in XML.
        const bool is_forbidden = code_point < 0x20 || (code_point >= 0x7F && code_point < 0xA0) ||
                                  (code_point >= 0x2028 && code_point <= 0x202E) ||
                                  (code_point >= 0x2066 && code_point <= 0x2069) ||
                                  (code_point | 1U) == 0xFFFF;
        sanitized += is_forbidden ? "?" : text.substr(0, byte_count);
        text.remove_prefix(byte_count);
    }
    return sanitized;
}

}  // namespace linkmeter
