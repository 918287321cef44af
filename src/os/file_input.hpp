#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace linkmeter {

/// Returns the trimmed content of a /proc or /sys file, or an empty string if it cannot be read.
std::string read_system_file(const std::filesystem::path& path);
/// Reads a user-supplied text file as UTF-8. Throws InputError if the file cannot be read or is
/// larger than `max_bytes`.
std::string read_input_file(const std::filesystem::path& path, std::size_t max_bytes);

}  // namespace linkmeter
