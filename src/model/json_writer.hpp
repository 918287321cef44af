#pragma once

#include <fmt/format.h>

#include <concepts>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/component_id.hpp"
#include "model/cpu_set.hpp"
#include "model/json_types.hpp"
#include "util/enum_names.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

// Serializes any struct that has a bind_fields overload. json_reader.hpp is the inverse.

namespace linkmeter::json {

using Value = nlohmann::ordered_json;

template <class T>
Value write_value(const T& value);

struct Writer {
    Value object = Value::object();

    void bind_always(const char* key, const auto& value) { object[key] = write_value(value); }
    void bind_required(const char* key, const auto& value) { bind_always(key, value); }
    template <class T>
    void operator()(const char* key, const T& value) {
        if (value != T{}) {
            bind_always(key, value);
        }
    }
};

template <class T>
Value write_value(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string> ||
                  is_instance_of<T, std::map>) {
        return value;
    } else if constexpr (std::is_enum_v<T> || is_instance_of<T, OpenEnum>) {
        return get_name(value);
    } else if constexpr (std::same_as<T, ComponentId>) {
        return value.get_name();
    } else if constexpr (std::same_as<T, CpuSet>) {
        return to_string(value);
    } else if constexpr (is_instance_of<T, std::optional>) {
        return value ? write_value(*value) : Value();
    } else if constexpr (is_instance_of<T, std::vector>) {
        auto array = Value::array();
        for (const auto& element : value) {
            array.push_back(write_value(element));
        }
        return array;
    } else {
        Writer writer;
        // bind_fields is shared with Reader and so takes a mutable value; Writer only reads it.
        bind_fields(writer, const_cast<T&>(value));
        return std::move(writer.object);
    }
}

}  // namespace linkmeter::json
