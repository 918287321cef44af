#include "import/nvbandwidth/json_parser.hpp"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "import/json_text.hpp"
#include "import/pasted_text.hpp"
#include "util/text.hpp"

namespace linkmeter::nvbandwidth {
namespace {

/// Stores the "bandwidth_matrix" array `rows` in `test.matrices`. In a bidirectional P2P test,
/// `rows` holds three square matrices in sequence. Returns an error message, or "" on success.
std::string read_matrices_or_get_error(const nlohmann::json& rows, TestOutput& test) {
    const auto column_count = rows.empty() ? 0 : rows.front().size();
    const bool is_stacked =
        rows.size() == 3 * column_count && contains_text(test.name, "bidirectional");
    for (std::size_t row_index = 0; row_index < rows.size(); ++row_index) {
        if (!rows[row_index].is_array() || rows[row_index].size() != column_count ||
            column_count == 0) {
            return "bandwidth_matrix is not a rectangular array";
        }
        const auto matrix_kind = is_stacked
                                     ? std::array{MatrixKind::column_to_row,
                                                  MatrixKind::row_to_column, MatrixKind::total}
                                           .at(row_index / column_count)
                                     : MatrixKind::single;
        auto& row_values =
            test.matrices[matrix_kind]
                         [static_cast<int>(is_stacked ? row_index % column_count : row_index)];
        for (const auto& cell : rows[row_index]) {
            const auto cell_value = parse_cell_value(trim_whitespace(get_json_text(cell)));
            if (!cell_value) {
                return fmt::format("'{}' is not a number such as 55.30",
                                   get_json_text(cell).substr(0, 40));
            }
            row_values.push_back(*cell_value);
        }
    }
    return {};
}

ParsedOutput parse_root_object(const nlohmann::json& root) {
    ParsedOutput parsed_output;
    auto& metadata = parsed_output.metadata;
    metadata.host = get_text_member(root, "Hostname");
    metadata.versions = {{metadata.tool, get_text_member(root, "version")},
                         {"nvidia_driver", get_text_member(root, "Driver Version")}};
    if (const auto runtime_version = get_text_member(root, "CUDA Runtime Version");
        !runtime_version.empty()) {
        parsed_output.set_cuda_version(runtime_version);
    }
    for (const auto& device : get_array_member(root, "GPU Device list")) {
        parsed_output.add_device(get_json_text(device));
    }
    parsed_output.has_small_buffer = contains_text(get_text_member(root, "warning"), "buffer size");
    auto error = trim_whitespace(get_text_member(root, "error"));
    for (const auto& entry : get_array_member(root, "testcases")) {
        const auto status = to_lower_case(get_text_member(entry, "status"));
        TestOutput test{.name = get_text_member(entry, "name"),
                        .caption = get_text_member(entry, "bandwidth_description"),
                        .is_waived = status == "waived",
                        .error = get_text_member(entry, "error")};
        // nvbandwidth stores a fatal error in `root`, and leaves the status of the affected test as
        // "Running" or "Error". The uppercase status "ERROR" only marks an unknown test name, so
        // the second comparison is case-sensitive.
        if (test.error.empty() && (status == "running" || get_member(entry, "status") == "Error")) {
            test.error = !error.empty()      ? std::exchange(error, "")
                         : status == "error" ? "no error message"
                                             : "";
        }
        if (const auto matrix_error =
                read_matrices_or_get_error(get_array_member(entry, "bandwidth_matrix"), test);
            matrix_error.empty()) {
            parsed_output.tests.push_back(std::move(test));
        } else {
            metadata.omitted_cases.push_back(test.name + ": " + matrix_error);
        }
    }
    if (!error.empty()) {
        parsed_output.tests.push_back({.error = error});
    }
    return parsed_output;
}

}  // namespace

ParsedOutput parse_json_output(const nlohmann::json& document) {
    if (document.contains("nvbandwidth")) {
        return parse_root_object(document.at("nvbandwidth"));
    }
    if (document.contains("testcases")) {
        return parse_root_object(document);
    }
    return parse_root_object({{"testcases", nlohmann::json::array({document})}});
}

}  // namespace linkmeter::nvbandwidth
