#pragma once

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "model/component_id.hpp"
#include "model/cpu_set.hpp"
#include "model/json_types.hpp"
#include "util/enum_names.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

// Deserializes any struct that has a bind_fields overload. Errors name the JSON path.

namespace linkmeter::json {

using Element = simdjson::dom::element;

/// The maximum number of T elements in one array or object.
template <class T>
inline constexpr std::size_t max_item_count = 10'000;
/// The maximum number of CPU ids in all CPU lists of one document together. A limit is needed
/// because a short range such as "0-65535" expands to thousands of ids.
inline constexpr std::size_t max_listed_cpu_count = 1'000'000;

/// The position of a value in its document. The path string is built only for errors.
struct Location {
    std::size_t* listed_cpu_count;
    const Location* parent = nullptr;
    std::string_view key;
    std::optional<std::size_t> index;

    [[nodiscard]] Location get_child(std::string_view member_key) const {
        return {listed_cpu_count, this, member_key};
    }
    [[nodiscard]] Location get_child(std::size_t element_index) const {
        return {listed_cpu_count, this, {}, element_index};
    }

    [[nodiscard]] std::string format_path() const {
        if (parent == nullptr) {
            return "the document";
        }
        if (index) {
            return fmt::format("{}[{}]", parent->format_path(), *index);
        }
        return (parent->parent == nullptr ? "" : parent->format_path() + ".") + std::string(key);
    }

    void expect_condition(bool condition, std::string_view description) const {
        if (!condition) {
            throw InputError(fmt::format("{} must be {}", format_path(), description));
        }
    }

    void check_limit(std::size_t count, std::size_t max_count,
                     std::string_view description = "items") const {
        if (count > max_count) {
            throw InputError(fmt::format("{} exceeds the limit of {} {}", format_path(), max_count,
                                         description));
        }
    }

    template <class T>
    [[nodiscard]] T get_value_as(Element element, std::string_view description) const {
        T value{};
        expect_condition(element.get(value) == simdjson::SUCCESS, description);
        return value;
    }
};

template <class T>
void read_value(Element element, T& value, const Location& location);

class Reader {
public:
    Reader(Element element, const Location& location) : location_(&location) {
        const auto object = location.get_value_as<simdjson::dom::object>(element, "an object");
        location.check_limit(object.size(), max_item_count<Element>);
        members_.reserve(object.size());
        for (const auto member : object) {
            members_.emplace_back(member.key, member.value);
        }
    }

    /// Returns null if `key` is absent or has the JSON value null. For a duplicate key, returns the
    /// last value.
    [[nodiscard]] const Element* find_member(std::string_view key) const {
        const auto reversed_members = std::views::reverse(members_);
        const auto found = std::ranges::find(reversed_members, key, &Member::first);
        return found == reversed_members.end() || found->second.is_null() ? nullptr
                                                                          : &found->second;
    }

    bool operator()(std::string_view key, auto& value) const {
        const auto* found = find_member(key);
        if (found != nullptr) {
            read_value(*found, value, location_->get_child(key));
        }
        return found != nullptr;
    }
    void bind_always(std::string_view key, auto& value) const { (*this)(key, value); }
    void bind_required(std::string_view key, auto& value) const {
        if (!(*this)(key, value)) {
            throw InputError(fmt::format("{} has no field \"{}\"", location_->format_path(), key));
        }
    }

private:
    using Member = std::pair<std::string_view, Element>;

    const Location* location_;
    std::vector<Member> members_;
};

template <class T>
T read_scalar(Element element, const Location& location) {
    if constexpr (std::same_as<T, bool>) {
        return location.get_value_as<bool>(element, "true or false");
    } else if constexpr (std::integral<T>) {
        // Some editors and scripts save 64 as 64.0.
        constexpr std::string_view expected_type = "a non-negative integer";
        const auto number = location.get_value_as<double>(element, expected_type);
        location.expect_condition(number >= 0 && number == std::floor(number) &&
                                      number < static_cast<double>(std::numeric_limits<T>::max()),
                                  expected_type);
        return element.type() == simdjson::dom::element_type::DOUBLE
                   ? static_cast<T>(number)
                   : static_cast<T>(location.get_value_as<std::uint64_t>(element, expected_type));
    } else if constexpr (std::floating_point<T>) {
        return location.get_value_as<double>(element, "a number");
    } else {
        const auto enumerator =
            element.is_string()
                ? parse_enum<T>(location.get_value_as<std::string_view>(element, ""))
                : std::nullopt;
        if (!enumerator) {
            location.expect_condition(false, "one of " + join_strings(list_enum_names<T>(), ", "));
        }
        return *enumerator;
    }
}

template <class T>
void read_value(Element element, T& value, const Location& location) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
        value = read_scalar<T>(element, location);
    } else if constexpr (std::same_as<T, std::string>) {
        value = location.get_value_as<std::string_view>(element, "a string");
    } else if constexpr (std::same_as<T, ComponentId>) {
        value = std::string(location.get_value_as<std::string_view>(element, "a string"));
    } else if constexpr (is_instance_of<T, OpenEnum>) {
        value = T::parse_name(location.get_value_as<std::string_view>(element, "a string"));
    } else if constexpr (std::same_as<T, CpuSet>) {
        value = parse_cpu_set(
            location.get_value_as<std::string_view>(element, "a CPU list such as \"0-3,8\""));
        location.check_limit(*location.listed_cpu_count += value.ids.size(), max_listed_cpu_count,
                             "listed CPUs");
    } else if constexpr (is_instance_of<T, std::optional>) {
        read_value(element, value.emplace(), location);
    } else if constexpr (is_instance_of<T, std::vector>) {
        const auto array = location.get_value_as<simdjson::dom::array>(element, "an array");
        location.check_limit(array.size(), max_item_count<typename T::value_type>);
        value.reserve(array.size());
        for (const auto item : array) {
            const auto item_location = location.get_child(value.size());
            read_value(item, value.emplace_back(), item_location);
        }
    } else if constexpr (is_instance_of<T, std::map>) {
        const auto object = location.get_value_as<simdjson::dom::object>(element, "an object");
        location.check_limit(object.size(), max_item_count<typename T::mapped_type>);
        for (const auto member : object) {
            read_value(member.value, value[std::string(member.key)],
                       location.get_child(member.key));
        }
    } else {
        Reader reader(element, location);
        bind_fields(reader, value);
    }
}

}  // namespace linkmeter::json
