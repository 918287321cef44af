#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace linkmeter {

/// Removes what terminals, email and web pages add: escape sequences, HTML entities, non-ASCII
/// spaces, carriage returns, indentation and quote markers. Line numbers are preserved.
std::string normalize_pasted_text(std::string_view text);

/// Groups the lines of `text` by the "LABEL: " prefix that pdsh, clush and `srun --label` add per
/// host or task, and removes the prefix. A prefix is a label only if it precedes at least one line
/// for which `is_tool_output` is true. All other lines are grouped under the empty key.
std::map<std::string, std::string> split_by_line_label(
    std::string text, bool (*is_tool_output)(std::string_view line));

/// Removes the first line from `text` and returns it without the newline.
std::string_view take_line(std::string_view& text);

/// Splits at whitespace and at Markdown table and emphasis characters.
std::vector<std::string_view> split_tokens(std::string_view line);

inline bool contains_text(std::string_view text, std::string_view substring) {
    return text.find(substring) != std::string_view::npos;
}

}  // namespace linkmeter
