#pragma once

#include <nlohmann/json_fwd.hpp>

#include "import/nvbandwidth/parsed_output.hpp"

namespace linkmeter::nvbandwidth {

/// Accepts the complete document, the value of its "nvbandwidth" member, or a single test case.
ParsedOutput parse_json_output(const nlohmann::json& document);

}  // namespace linkmeter::nvbandwidth
