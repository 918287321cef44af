#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/imported_output.hpp"

namespace linkmeter::nvbandwidth {

inline constexpr const char* tool_name = "nvbandwidth";

/// The value of a matrix cell; nullopt for "N/A".
using CellValue = std::optional<double>;
/// The rows of a matrix, keyed by row label, because a pasted matrix may lack some rows.
using ValueMatrix = std::map<int, std::vector<CellValue>>;

/// Most tests print one matrix (`single`). Since version 0.6, a bidirectional P2P test prints
/// three: Read1 or Write1 (data flows from the column GPU to the row GPU), Read2 or Write2 (from
/// the row GPU to the column GPU), and Total (the sum of both directions).
enum class MatrixKind : std::uint8_t { single, column_to_row, row_to_column, total };

struct TestOutput {
    std::string name;
    std::string caption;
    std::map<MatrixKind, ValueMatrix> matrices;
    bool is_waived = false;
    std::string error;
};

/// One run of nvbandwidth, parsed from text or JSON but not yet converted to results.
struct ParsedOutput {
    /// The host name, versions, GPU list, notes and omitted cases. Its `results` are empty.
    ImportedOutput metadata{.tool = tool_name, .gpu_vendor = Vendor::nvidia};
    /// The tokens of the command line, if the input includes it.
    std::vector<std::string> command_tokens;
    /// True if nvbandwidth warned that its buffer was smaller than the default size.
    bool has_small_buffer = false;
    std::vector<TestOutput> tests;

    /// Adds a device list entry such as "0: NVIDIA H200 (00000000:18:00)" to `metadata`. In JSON
    /// output, the entry ends with ": (HOST)", which sets the host name.
    void add_device(std::string_view entry);
    /// Stores the CUDA runtime version, given as "12080" or "12.8 (12080)", in `metadata`.
    void set_cuda_version(std::string_view version);
    /// Returns 8 for nvbandwidth v0.8, 1000 for v1.0 and later, or nullopt if the version is
    /// unknown.
    [[nodiscard]] std::optional<int> get_minor_version() const;
    /// Returns the value of a command-line option, or nullopt if the option is absent.
    [[nodiscard]] std::optional<std::string> find_option(std::string_view short_name,
                                                         std::string_view long_name) const;
    /// Returns the entries of CUDA_VISIBLE_DEVICES in `command_tokens`, or an empty list unless
    /// every entry is a number.
    [[nodiscard]] std::vector<int> get_visible_device_indices() const;
};

inline bool is_executable_name(std::string_view token) {
    return token.ends_with("nvbandwidth") || token.ends_with("nvbandwidth.exe");
}

/// Returns nullopt unless `token` is a number or "N/A". Accepts a decimal comma, and a thousands
/// separator if decimals follow. "2,094" is ambiguous and is rejected.
std::optional<CellValue> parse_cell_value(std::string_view token);

}  // namespace linkmeter::nvbandwidth
