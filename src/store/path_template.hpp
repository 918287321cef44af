#pragma once

#include <string>
#include <string_view>

// A path template is a file path in which %h stands for the host name.

namespace linkmeter {

bool has_host_placeholder(std::string_view path_template);

/// Replaces each %h in `path_template` with `host`.
std::string expand_path_template(std::string path_template, std::string host);

}  // namespace linkmeter
