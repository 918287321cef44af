#pragma once

#include <string>

namespace linkmeter {

inline std::string replace_all(std::string text, const std::string& search_text,
                               const std::string& replacement) {
    for (auto index = text.find(search_text); index != std::string::npos;
         index = text.find(search_text, index + replacement.size())) {
        text.replace(index, search_text.size(), replacement);
    }
    return text;
}

inline std::string prefix_lines(const std::string& prefix, const std::string& text) {
    return prefix + replace_all(text, "\n", "\n" + prefix) + "\n";
}

/// Converts ASCII text to UTF-16LE with a byte-order mark.
inline std::string encode_utf16(const std::string& text) {
    std::string utf16 = "\xFF\xFE";
    for (const char c : text) {
        utf16 += {c, '\0'};
    }
    return utf16;
}

}  // namespace linkmeter
