#pragma once

#include <cstdint>
#include <filesystem>

#include "model/run.hpp"

namespace linkmeter {

/// Whether Gpu::ordinal is set from the CUDA ordinals in a topology file. Those ordinals were valid
/// for the process that exported the file, and may differ in another job.
enum class OrdinalPolicy : std::uint8_t { none, as_exported };

/// Loads an hwloc XML file as a run without results. The file is parsed in a subprocess, because
/// some files crash hwloc. Throws InputError with the path and the cause.
Run load_topology_file(const std::filesystem::path& path,
                       OrdinalPolicy ordinal_policy = OrdinalPolicy::none);

}  // namespace linkmeter
