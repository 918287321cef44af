#pragma once

#include <string>

namespace linkmeter {

/// The output of `--version`: the version, then the status of each optional dependency.
std::string format_version();

}  // namespace linkmeter
