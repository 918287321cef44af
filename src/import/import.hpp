#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/imported_output.hpp"
#include "model/run.hpp"

namespace linkmeter {

/// User-supplied information that the tools do not print.
struct ImportOptions {
    /// The node's topology, with the GPU ordinals at the time of export.
    std::optional<Run> topology;
    std::string host;
    /// Element n is the GPU id or bus id of the GPU that had ordinal n in the tool.
    std::vector<std::string> gpu_selectors;
    /// nvbandwidth's --bufferSize.
    std::optional<std::size_t> buffer_bytes;
};

/// Parses every run of a supported tool in `text`. Throws InputError, prefixed with `input_name`,
/// if `text` is malformed or has no results.
std::vector<ImportedOutput> parse_imported_outputs(std::string_view text,
                                                   const std::string& input_name,
                                                   const ImportOptions& options = {});

/// Builds one run per host. Throws InputError.
std::vector<Run> import_runs(const std::vector<ImportedOutput>& outputs,
                             const ImportOptions& options = {});

}  // namespace linkmeter
