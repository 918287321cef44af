#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "import/import.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

// Builders for synthetic nvbandwidth and Comm|Scope output.

namespace linkmeter {

using CellGenerator = std::function<double(int row, int column)>;

inline std::string make_nvbandwidth_header(const std::string& version,
                                           const std::vector<std::string>& devices,
                                           const std::string& host = "") {
    auto text = fmt::format(
        "nvbandwidth Version: {0}\nBuilt from Git version: {0}\n\nCUDA Runtime Version: 12080\n"
        "CUDA Driver Version: 12080\nDriver Version: 570.86.15\n\n{1}",
        version, host.empty() ? "" : host + "\n");
    for (std::size_t i = 0; i < devices.size(); ++i) {
        text += fmt::format("Device {}: {}\n", i, devices[i]);
    }
    return text + "\n";
}

/// Prints N/A for negative values, and on the diagonal if there is more than one row.
inline std::string make_nvbandwidth_matrix(const std::string& sum_line_name,
                                           const std::string& caption, int row_count,
                                           int column_count, const CellGenerator& get_cell) {
    auto text = caption + "\n  ";
    double sum = 0;
    for (int column_index = 0; column_index < column_count; ++column_index) {
        text += fmt::format("{:10}", column_index);
    }
    for (int row_index = 0; row_index < row_count; ++row_index) {
        text += fmt::format("\n{:2}", row_index);
        for (int column_index = 0; column_index < column_count; ++column_index) {
            const bool is_missing = (row_count > 1 && column_index == row_index) ||
                                    get_cell(row_index, column_index) < 0;
            text += is_missing ? "       N/A"
                               : fmt::format("{:10.2f}", get_cell(row_index, column_index));
            sum += is_missing ? 0 : get_cell(row_index, column_index);
        }
    }
    return fmt::format("{}\n\nSUM {} {:.2f}\n\n", text, sum_line_name, sum);
}

inline std::string make_nvbandwidth_test(const std::string& name, int row_count, int column_count,
                                         const CellGenerator& get_cell,
                                         const std::string& arrow = "->") {
    return fmt::format("Running {}.\n", name) +
           make_nvbandwidth_matrix(name,
                                   fmt::format("memcpy {} {}(row) {} GPU(column) bandwidth (GB/s)",
                                               name.ends_with("_sm") ? "SM" : "CE",
                                               row_count > 1 ? "GPU" : "CPU", arrow),
                                   row_count, column_count, get_cell);
}

/// Returns 112 for row 1, column 2.
inline double encode_cell_position(int row, int column) {
    return 100 + 10 * row + column;
}

inline std::string make_terminal_session(const std::string& host = "node7") {
    return make_nvbandwidth_header(
               "v0.8", {"NVIDIA L40S (00000000:4e:00)", "NVIDIA L40S (00000000:ca:00)"}, host) +
           make_nvbandwidth_test("host_to_device_memcpy_ce", 1, 2,
                                 [](int, int column_index) { return 25.5 + column_index; }) +
           "Waived: \n" +
           make_nvbandwidth_test("device_to_device_memcpy_write_ce", 2, 2, encode_cell_position,
                                 "<-") +
           "NOTE: The reported results may not reflect the full capabilities of the platform.\n";
}

inline std::string make_nvbandwidth_json(const std::string& testcases,
                                         const std::string& extra_members = "") {
    return R"json({"nvbandwidth": {"CUDA Runtime Version": 12080, "Driver Version": "570.86.15",
        "GPU Device list": ["0: NVIDIA L40S (00000000:4e:00): (node7)",
                            "1: NVIDIA L40S (00000000:ca:00): (node7)"],
        "version": "v0.8", )json" +
           extra_members + R"("testcases": [)" + testcases + "]}}\n";
}

inline std::string make_nvbandwidth_node_output(const std::vector<std::string>& devices,
                                                int gpu_count, double host_bandwidth,
                                                double peer_bandwidth) {
    return make_nvbandwidth_header("v0.8", devices) +
           make_nvbandwidth_test("host_to_device_memcpy_ce", 1, gpu_count,
                                 [=](int, int) { return host_bandwidth; }) +
           (gpu_count > 1
                ? make_nvbandwidth_test("device_to_device_memcpy_read_ce", gpu_count, gpu_count,
                                        [=](int, int) { return peer_bandwidth; })
                : "");
}

inline Run import_text(const std::string& text, const ImportOptions& options = {}) {
    return import_runs(parse_imported_outputs(text, "pasted.txt", options), options).at(0);
}

/// Returns "gpu0>gpu1 101, gpu1>gpu0 110", sorted by endpoints.
inline std::string format_imported_values(const Run& run) {
    std::vector<std::string> entries;
    for (const auto& result : run.results) {
        if (result.value) {
            entries.push_back(
                fmt::format("{}>{} {:g}", result.source, result.destination, *result.value));
        }
    }
    std::ranges::sort(entries);
    return join_strings(entries, ", ");
}

inline auto throws_input_error(const std::string& substring) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(substring));
}

inline auto has_note(const std::string& substring) {
    return testing::Field(&Run::notes, testing::Contains(testing::HasSubstr(substring)));
}

/// Each element of `rows` is a benchmark name and its bandwidth in GB/s.
inline std::string make_comm_scope_json(const std::vector<std::pair<std::string, double>>& rows,
                                        const std::string& host = "node7") {
    std::vector<std::string> entries;
    entries.reserve(rows.size());
    for (const auto& [name, rate] : rows) {
        entries.push_back(fmt::format(
            R"({{"name": "Comm_{}", "bytes_per_second": {}, "src_id": NaN}})", name, rate * 1e9));
    }
    return fmt::format(R"({{"context": {{"date": "2026-03-01T22:30:00-04:00", "host_name": "{}"}},
                           "benchmarks": [{}]}})",
                       host, join_strings(entries, ",\n"));
}

}  // namespace linkmeter
