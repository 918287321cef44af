#pragma once

#include <string>
#include <string_view>

#include "reports/document/document.hpp"

namespace linkmeter {

/// Renders a self-contained page without scripts or external resources.
std::string to_html(const std::string& title, const Document& document);

/// Returns the CSS that `to_html` embeds.
std::string_view get_style_sheet();

}  // namespace linkmeter
