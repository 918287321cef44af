#pragma once

#include <string>
#include <vector>

#include "reports/document/document.hpp"

namespace linkmeter {

/// Returns the width of `text` in terminal columns.
std::size_t get_display_width(const std::string& text);

/// Renders histograms and heat maps as text lines. Other figure types are skipped.
std::vector<std::string> render_text_charts(const std::vector<Figure>& figures);
bool has_only_figures(const Section& section);

}  // namespace linkmeter
