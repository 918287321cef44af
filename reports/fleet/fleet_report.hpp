#pragma once

#include <cstdint>
#include <string>

#include "analysis/fleet/fleet.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

/// Terminal output is limited to a few screens. The full level, for HTML and Markdown, adds charts
/// and longer lists.
enum class FleetDetail : std::uint8_t { terminal, full };

/// Returns one line of plain text with the verdict and the affected hosts.
std::string format_fleet_verdict_line(const Fleet& fleet);

/// The HTML or Markdown page and the terminal text both start with the verdict line.
Document build_fleet_page(const Fleet& fleet);
std::string format_fleet_text(const Fleet& fleet, bool use_color);
std::string format_fleet_json(const Fleet& fleet);
/// Returns one row per node, and one row per finding that belongs to no single node.
std::string format_fleet_csv(const Fleet& fleet);

// Helpers shared by the page and the text.

/// Like format_hosts, but truncates the text at a comma if it exceeds `max_width` characters.
std::string format_truncated_hosts(const std::vector<std::string>& hosts, std::size_t max_width);
/// Returns the nodes by descending severity of their verdict.
std::vector<const FleetNode*> sort_nodes_by_verdict(const Fleet& fleet);
Document build_fleet_rate_sections(const Fleet& fleet, FleetDetail detail_level);
Document build_fleet_acceptance_sections(const Fleet& fleet, FleetDetail detail_level);
/// Returns the serial numbers in GPU order, with "?" for an unknown one, or "" if all are unknown.
std::string format_gpu_serials(const FleetNode& node);

}  // namespace linkmeter
