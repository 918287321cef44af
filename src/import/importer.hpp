#pragma once

#include <cstddef>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string_view>

#include "import/import.hpp"
#include "import/imported_output.hpp"

namespace linkmeter {

/// One host's input is split into segments: JSON objects, and the plain text between them. Paste
/// artifacts and per-host line labels are already removed.
struct InputSegment {
    std::string_view text;
    std::size_t first_line_number = 1;
    /// The parsed object; null for a text segment.
    const nlohmann::json* json = nullptr;
    /// For a JSON segment, the preceding text segment, which may contain the tool's command line.
    std::string_view preceding_text;
};

using OutputSink = std::function<void(ImportedOutput)>;

/// A parser for the output of one external tool.
struct Importer {
    std::string_view name;
    /// The supported formats as error messages list them, such as "text or JSON".
    std::string_view supported_formats;
    /// The top-level keys that identify the tool's JSON. An input that contains no importer's key
    /// is treated as plain text, so that unrelated or partial JSON in a log is not an error.
    std::span<const char* const> json_keys;
    /// True if the segment may contain the tool's output. Several importers may accept a segment.
    bool (*can_parse_segment)(const InputSegment& segment);
    /// Calls `sink` once per run of the tool. Throws InputError if the segment is malformed.
    void (*parse_output)(const InputSegment& segment, const ImportOptions& options,
                         const OutputSink& sink);
    /// Optional. Returns true for a line that only this tool prints. A "name: " prefix on such a
    /// line is treated as a host or task label.
    bool (*is_signature_line)(std::string_view line) = nullptr;
    /// Optional. If `text` is the tool's output in an unsupported format, returns instructions for
    /// obtaining a supported format; otherwise returns an empty string.
    std::string_view (*find_format_hint)(std::string_view text) = nullptr;
};

std::span<const Importer> get_importers();

}  // namespace linkmeter
