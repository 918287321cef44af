#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/run.hpp"

namespace linkmeter {

/// Serializes `run` as JSON, with one component or result per line.
std::string to_json(const Run& run);

/// Throws InputError with the JSON path of the first invalid field.
Run parse_run(std::string_view json);
/// Reads and parses the run file at `path`. Throws InputError with `path` and the cause.
Run load_run(const std::filesystem::path& path);

}  // namespace linkmeter
