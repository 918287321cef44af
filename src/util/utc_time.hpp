#pragma once

#include <ctime>
#include <optional>
#include <string>

namespace linkmeter {

/// Parses "2027-01-02T03:00:00Z". Accepts a space for the T and a UTC offset for the Z.
std::optional<std::time_t> parse_time(const std::string& text);
/// Formats `time` as ISO 8601 in UTC, such as "2027-01-02T03:00:00Z".
std::string format_time(std::time_t time);
std::string format_current_time();

}  // namespace linkmeter
