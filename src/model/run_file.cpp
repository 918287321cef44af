#include "model/run_file.hpp"

#include "model/json_writer.hpp"
#include "model/run_fields.hpp"

namespace linkmeter {
namespace {

/// Writes one component or result per line, which keeps files small and usable with grep and diff.
void append_json(const json::Value& value, int depth, std::string& output) {
    const bool is_multiline = value.is_object() ? depth < 2 : value.is_array() && depth < 3;
    if (!is_multiline || value.empty()) {
        // Names from firmware are not always UTF-8.
        output += value.dump(-1, ' ', false, json::Value::error_handler_t::replace);
        return;
    }
    output += value.is_object() ? '{' : '[';
    const char* separator = "\n";
    for (const auto& item : value.items()) {
        output += std::exchange(separator, ",\n") + std::string(depth + 1, ' ');
        output += value.is_object() ? json::Value(item.key()).dump() + ": " : "";
        append_json(item.value(), depth + 1, output);
    }
    output += "\n" + std::string(depth, ' ') + (value.is_object() ? '}' : ']');
}

}  // namespace

std::string to_json(const Run& run) {
    std::string output;
    append_json(json::write_value(run), 0, output);
    return output + "\n";
}

}  // namespace linkmeter
