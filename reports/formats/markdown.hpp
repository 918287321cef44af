#pragma once

#include <string>

#include "reports/document/document.hpp"

namespace linkmeter {

/// Renders GitHub Flavored Markdown.
std::string to_markdown(const std::string& title, const Document& document);

}  // namespace linkmeter
