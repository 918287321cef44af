#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace linkmeter {

std::string trim_whitespace(std::string_view text);
std::string to_lower_case(std::string_view text);
std::string to_upper_case(std::string_view text);
/// Splits `text` at each `separator`, trims the tokens and omits empty tokens.
std::vector<std::string> split_string(std::string_view text, std::string_view separator);
std::string join_strings(const std::vector<std::string>& tokens, std::string_view separator);
/// Formats `count` with the singular or plural of `noun`, such as "1 core" or "2 cores".
std::string format_count(std::size_t count, std::string_view noun);
/// Replaces control characters, so that text from a file or device cannot inject terminal escapes.
std::string sanitize_text(std::string_view text);

/// Parses all of `text`; nullopt if it is not exactly one number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace linkmeter
