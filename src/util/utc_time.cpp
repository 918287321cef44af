#include "util/utc_time.hpp"

#include <fmt/chrono.h>

namespace linkmeter {

std::optional<std::time_t> parse_time(const std::string& text) {
    for (const char* time_format : {"%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S%z"}) {
        std::tm calendar_time{};
        if (const char* end = strptime(text.c_str(), time_format, &calendar_time);
            end != nullptr && *end == '\0') {
            const auto utc_offset_seconds = calendar_time.tm_gmtoff;
            return timegm(&calendar_time) - utc_offset_seconds;
        }
    }
    return std::nullopt;
}

std::string format_time(std::time_t time) {
    return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(time));
}

std::string format_current_time() {
    return format_time(std::time(nullptr));
}

}  // namespace linkmeter
