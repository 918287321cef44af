#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace linkmeter {

/// Serializes `document`. Invalid UTF-8, which occurs in some firmware strings, is replaced.
inline std::string to_json_text(const nlohmann::ordered_json& document) {
    return document.dump(1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace linkmeter
