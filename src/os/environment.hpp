#pragma once

#include <map>
#include <optional>
#include <string>

namespace linkmeter {

/// A copy of a process's environment variables, so that code which reads them is a pure function.
using Environment = std::map<std::string, std::string>;

inline std::optional<std::string> get_variable(const Environment& environment,
                                               const std::string& name) {
    const auto found = environment.find(name);
    return found == environment.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace linkmeter
