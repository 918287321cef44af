#pragma once

#include <fmt/format.h>

#include <compare>
#include <string>
#include <string_view>

#include "util/enum_names.hpp"

namespace linkmeter {

/// An enumerator of `Enum`, or a name that `Enum` lacks. The name is preserved, so that files from
/// newer releases round-trip. The first enumerator of `Enum` must be `none`, with an empty name.
template <class Enum>
class OpenEnum {
public:
    OpenEnum() = default;
    OpenEnum(Enum value) : value_(value) {}

    static OpenEnum parse_name(std::string_view name) {
        OpenEnum parsed(parse_enum<Enum>(name).value_or(Enum::none));
        if (parsed.value_ == Enum::none) {
            parsed.unknown_name_ = name;
        }
        return parsed;
    }

    /// The view is valid for the lifetime of this object.
    [[nodiscard]] std::string_view get_view() const {
        static constexpr auto names = get_enum_names(Enum{});
        return unknown_name_.empty() ? names.at(static_cast<std::size_t>(value_))
                                     : std::string_view(unknown_name_);
    }

    /// Returns Enum::none if this object holds a name that `Enum` lacks.
    [[nodiscard]] Enum get_enumerator() const { return value_; }

    bool operator==(const OpenEnum&) const = default;
    bool operator==(Enum value) const { return value_ == value && unknown_name_.empty(); }
    /// Orders by name, so that sorted output does not depend on the order of the enumerators.
    std::strong_ordering operator<=>(const OpenEnum& other) const {
        return get_view() <=> other.get_view();
    }

private:
    Enum value_ = Enum::none;
    std::string unknown_name_;
};

template <class Enum>
std::string get_name(const OpenEnum<Enum>& value) {
    return std::string(value.get_view());
}

}  // namespace linkmeter

template <class Enum>
struct fmt::formatter<linkmeter::OpenEnum<Enum>> : fmt::formatter<std::string_view> {
    auto format(const linkmeter::OpenEnum<Enum>& value, fmt::format_context& context) const {
        return fmt::formatter<std::string_view>::format(value.get_view(), context);
    }
};
