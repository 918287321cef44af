#pragma once

#include <string>
#include <string_view>

namespace linkmeter::json {

/// Describes the position and cause of the first syntax error in `text`. Returns an empty string if
/// `text` is valid JSON that is nested at most `max_depth` levels deep.
std::string find_syntax_error(std::string_view text, int max_depth);

}  // namespace linkmeter::json
