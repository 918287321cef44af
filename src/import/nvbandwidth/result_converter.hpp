#pragma once

#include <cstddef>
#include <optional>

#include "import/nvbandwidth/parsed_output.hpp"

namespace linkmeter::nvbandwidth {

/// Converts each matrix cell to a result. `buffer_bytes` is the value of --size, if given.
ImportedOutput convert_parsed_output(const ParsedOutput& parsed_output,
                                     std::optional<std::size_t> buffer_bytes);

}  // namespace linkmeter::nvbandwidth
