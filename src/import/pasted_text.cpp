#include "import/pasted_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "util/errors.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t max_label_count = 4096;

struct TextReplacement {
    std::string_view search_text;
    std::string_view replacement;
};

constexpr auto text_replacements = std::to_array<TextReplacement>({{"\r\r\n", "\n"},
                                                                   {"\r\n", "\n"},
                                                                   {"\r", "\n"},
                                                                   {"\u00A0", " "},
                                                                   {"\u202F", " "},
                                                                   {"\u200B", ""},
                                                                   {"\uFEFF", ""},
                                                                   {"\u2192", "->"},
                                                                   {"\u2190", "<-"},
                                                                   {"&nbsp;", " "},
                                                                   {"&gt;", ">"},
                                                                   {"&lt;", "<"},
                                                                   {"\\_", "_"}});

/// Returns the length of the escape sequence (color, window title or character set) at the start of
/// `text`.
std::size_t get_escape_sequence_length(std::string_view text) {
    if (text.starts_with("\x1B]")) {
        const auto end = std::min(text.find_first_of("\a\x1B\n", 1), text.size());
        return end + (text.substr(end).starts_with('\a') ? 1 : 0);
    }
    const bool is_control_sequence = text.starts_with("\x1B[");
    const auto* final_byte =
        std::find_if(text.begin() + (is_control_sequence ? 2 : 1), text.end(),
                     [&](char c) { return c < ' ' || c > (is_control_sequence ? '?' : '/'); });
    return final_byte - text.begin() + (final_byte != text.end() && *final_byte >= ' ' ? 1 : 0);
}

/// Returns "node17" for "node17: text".
std::string_view parse_line_label(std::string_view line) {
    constexpr std::string_view label_characters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    const auto end = line.find_first_not_of(label_characters);
    const bool has_label =
        end != std::string_view::npos && (line.substr(end) == ":" || line.substr(end, 2) == ": ");
    return has_label ? line.substr(0, end) : "";
}

std::string_view strip_line_label(std::string_view line, std::string_view label) {
    return line.substr(std::min(line.find_first_not_of(' ', label.size() + 1), line.size()));
}

}  // namespace

std::string normalize_pasted_text(std::string_view text) {
    std::string normalized_text;
    normalized_text.reserve(text.size());
    const auto append_character = [&](char c) {
        const bool is_line_start = normalized_text.empty() || normalized_text.back() == '\n';
        if (!is_line_start || (c != ' ' && c != '\t' && c != '>')) {
            normalized_text += c;
        }
    };
    while (!text.empty()) {
        const char first_character = text.front();
        const bool may_start_search_text = first_character == '\r' || first_character == '&' ||
                                           first_character == '\\' ||
                                           static_cast<unsigned char>(first_character) >= 0x80;
        const auto* match =
            !may_start_search_text
                ? text_replacements.end()
                : std::ranges::find_if(text_replacements, [&](const TextReplacement& candidate) {
                      return text.starts_with(candidate.search_text);
                  });
        if (first_character == '\x1B') {
            text.remove_prefix(get_escape_sequence_length(text));
        } else if (match != text_replacements.end()) {
            std::ranges::for_each(match->replacement, append_character);
            text.remove_prefix(match->search_text.size());
        } else {
            append_character(first_character);
            text.remove_prefix(1);
        }
    }
    return normalized_text;
}

std::map<std::string, std::string> split_by_line_label(
    std::string text, bool (*is_tool_output)(std::string_view line)) {
    std::map<std::string, std::string> text_by_label;
    for (std::string_view remaining_text = text; !remaining_text.empty();) {
        const auto line = take_line(remaining_text);
        const auto label = parse_line_label(line);
        if (!label.empty() && is_tool_output(strip_line_label(line, label))) {
            text_by_label[std::string(label)];
        }
        if (text_by_label.size() > max_label_count) {
            throw InputError(
                fmt::format("the input exceeds the limit of {} hosts", max_label_count));
        }
    }
    if (text_by_label.empty()) {
        text_by_label[""] = std::move(text);
        return text_by_label;
    }
    for (std::string_view remaining_text = text; !remaining_text.empty();) {
        const auto line = take_line(remaining_text);
        const std::string label(parse_line_label(line));
        const bool is_known_label = !label.empty() && text_by_label.contains(label);
        text_by_label[is_known_label ? label : ""].append(
            is_known_label ? strip_line_label(line, label) : line) += '\n';
    }
    return text_by_label;
}

std::string_view take_line(std::string_view& text) {
    const auto line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

std::vector<std::string_view> split_tokens(std::string_view line) {
    constexpr std::string_view separators = " \t|*`";
    std::vector<std::string_view> tokens;
    for (auto token_start = line.find_first_not_of(separators);
         token_start != std::string_view::npos;) {
        const auto token_end = line.find_first_of(separators, token_start);
        tokens.push_back(line.substr(token_start, token_end - token_start));
        token_start = line.find_first_not_of(separators, token_end);
    }
    return tokens;
}

}  // namespace linkmeter
