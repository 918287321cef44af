#include "import/json_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "import/imported_output.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr int max_json_depth = 32;
/// Twice the size of the largest valid input: a Comm|Scope row has about 20 JSON values.
constexpr std::size_t max_json_value_count = 40 * max_imported_results;

/// Returns the length, including quotes, of the JSON string at the start of `text`.
std::size_t get_json_string_length(std::string_view text) {
    std::size_t index = 1;
    while (index < text.size() && text[index] != '"') {
        index += text[index] == '\\' ? 2 : 1;
    }
    return std::min(index + 1, text.size());
}

/// Removes the leading JSON object from `text` and returns the object's text. NaN and Infinity,
/// which Google Benchmark writes but JSON does not allow, are replaced with null.
std::string take_json_object_text(std::string_view& text) {
    constexpr std::array<std::string_view, 8> non_finite_tokens{
        "NaN", "-NaN", "Infinity", "-Infinity", "nan", "-nan", "inf", "-inf"};
    std::string object_text;
    std::size_t value_count = 0;
    for (int depth = 0; depth > 0 || object_text.empty();) {
        if (text.empty()) {
            throw InputError("the JSON is truncated");
        }
        const char first_character = text.front();
        const auto* non_finite_token =
            std::ranges::find_if(non_finite_tokens, [&](std::string_view token) {
                return first_character == token.front() && text.starts_with(token);
            });
        const auto length = first_character == '"' ? get_json_string_length(text)
                            : non_finite_token != non_finite_tokens.end() ? non_finite_token->size()
                                                                          : 1;
        depth += first_character == '{' || first_character == '['   ? 1
                 : first_character == '}' || first_character == ']' ? -1
                                                                    : 0;
        value_count += first_character == ',' ? 1 : 0;
        if (depth > max_json_depth || value_count > max_json_value_count) {
            throw InputError(fmt::format("the JSON exceeds the limit of {} levels or {} values",
                                         max_json_depth, max_json_value_count));
        }
        object_text +=
            non_finite_token != non_finite_tokens.end() ? "null" : text.substr(0, length);
        text.remove_prefix(length);
    }
    return object_text;
}

}  // namespace

bool is_json_object_start(std::string_view text) {
    if (!text.starts_with('{')) {
        return false;
    }
    const auto next_index = text.find_first_not_of(" \t\n", 1);
    return next_index != std::string_view::npos && text[next_index] == '"';
}

nlohmann::json take_json_object(std::string_view& text) {
    try {
        return nlohmann::json::parse(take_json_object_text(text));
    } catch (const nlohmann::json::exception& error) {
        // Skip the library's "[json.exception.parse_error.101] " prefix.
        const std::string_view message = error.what();
        throw InputError(
            fmt::format("invalid JSON: {}", message.substr(message.find("] ") + 2, 200)));
    }
}

bool has_any_member(const nlohmann::json& object, std::span<const char* const> keys) {
    return std::ranges::any_of(keys, [&](const char* key) { return object.contains(key); });
}

const nlohmann::json& get_member(const nlohmann::json& object, const char* key) {
    static const nlohmann::json null_value;
    const auto found = object.find(key);
    return found == object.end() ? null_value : *found;
}

const nlohmann::json& get_array_member(const nlohmann::json& object, const char* key) {
    const auto& value = get_member(object, key);
    if (!value.is_array() && !value.is_null()) {
        throw InputError(fmt::format("\"{}\" must be a JSON array", key));
    }
    return value;
}

std::string get_json_text(const nlohmann::json& value) {
    // Some editors rewrite the integer 64 as 64.0. Formatting the double gives "64" for both.
    return value.is_string()   ? value.get<std::string>()
           : value.is_number() ? fmt::format("{}", value.get<double>())
                               : "";
}

std::string get_text_member(const nlohmann::json& object, const char* key) {
    return get_json_text(get_member(object, key));
}

std::optional<double> get_number_member(const nlohmann::json& object, const char* key) {
    const auto& value = get_member(object, key);
    return value.is_number() ? value.get<double>() : parse_number<double>(get_json_text(value));
}

}  // namespace linkmeter
