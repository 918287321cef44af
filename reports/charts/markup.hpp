#pragma once

#include <string>
#include <string_view>

namespace linkmeter {

/// Escapes `text` for use as XML or HTML element content or as a quoted attribute value.
std::string escape_markup(std::string_view text);

}  // namespace linkmeter
