#include "reports/charts/markup.hpp"

#include "util/text.hpp"

namespace linkmeter {

std::string escape_markup(std::string_view text) {
    constexpr std::string_view special_characters = "&<>\"'";
    std::string escaped;
    for (const char character : sanitize_text(text)) {
        if (special_characters.find(character) == std::string_view::npos) {
            escaped += character;
        } else {
            escaped += "&#" + std::to_string(character) + ";";
        }
    }
    return escaped;
}

}  // namespace linkmeter
