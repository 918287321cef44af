#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace linkmeter {

// To use these functions, an enum declares get_enum_names(Enum): its names in enumerator order.

template <class Enum>
std::string get_name(Enum value) {
    return get_enum_names(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
std::vector<std::string> list_enum_names() {
    const auto names = get_enum_names(Enum{});
    return {names.begin(), names.end()};
}

template <class Enum>
std::optional<Enum> parse_enum(std::string_view text) {
    const auto names = get_enum_names(Enum{});
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (text == names.at(i)) {
            return static_cast<Enum>(i);
        }
    }
    return std::nullopt;
}

}  // namespace linkmeter
