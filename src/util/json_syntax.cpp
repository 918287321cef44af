#include "util/json_syntax.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

namespace linkmeter::json {

std::string find_syntax_error(std::string_view text, int max_depth) {
    // The library's message quotes the whole offending token, which can be large.
    constexpr std::size_t max_message_length = 300;
    const auto discard_value = [&](int depth, auto /*event*/, auto& /*value*/) {
        if (depth > max_depth) {
            throw std::length_error("JSON nesting exceeds the limit of " +
                                    std::to_string(max_depth));
        }
        return false;
    };
    try {
        const auto discarded = nlohmann::json::parse(text, discard_value);
    } catch (const std::length_error& error) {
        return error.what();
    } catch (const nlohmann::json::exception& error) {
        const std::string_view what = error.what();
        return "invalid JSON: " + std::string(what.substr(what.find("] ") + 2, max_message_length));
    }
    return {};
}

}  // namespace linkmeter::json
