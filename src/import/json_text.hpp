#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Lenient access to the JSON that other tools write.

namespace linkmeter {

bool is_json_object_start(std::string_view text);

/// Removes the leading JSON object from `text` and parses it. Throws InputError for malformed JSON.
nlohmann::json take_json_object(std::string_view& text);

bool has_any_member(const nlohmann::json& object, std::span<const char* const> keys);
/// Returns a null value if there is no such member.
const nlohmann::json& get_member(const nlohmann::json& object, const char* key);
/// Like get_member, but throws InputError if the member is neither an array nor null.
const nlohmann::json& get_array_member(const nlohmann::json& object, const char* key);
/// Returns a string or a number as text, and "" for any other value.
std::string get_json_text(const nlohmann::json& value);
std::string get_text_member(const nlohmann::json& object, const char* key);
/// Returns the member's value if it is a number or a string that contains a number.
std::optional<double> get_number_member(const nlohmann::json& object, const char* key);

}  // namespace linkmeter
