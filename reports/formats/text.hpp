#pragma once

#include <string>

#include "reports/document/document.hpp"

namespace linkmeter {

/// Renders aligned text, 100 columns wide. Wraps notes and a left-aligned last column.
std::string to_text(const Document& document, bool use_color);

}  // namespace linkmeter
