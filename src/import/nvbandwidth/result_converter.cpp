#include "import/nvbandwidth/result_converter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "import/nvbandwidth/test_definitions.hpp"
#include "import/pasted_text.hpp"
#include "model/imported.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter::nvbandwidth {
namespace {

using enum EndpointRole;

/// Since version 0.10, a bidirectional test measures each GPU pair once and prints the value in
/// both of the pair's cells, which makes the matrix symmetric.
bool is_symmetric(const ValueMatrix& matrix) {
    return std::ranges::all_of(matrix, [&](const auto& row_a) {
        return std::ranges::all_of(matrix, [&](const auto& row_b) {
            return row_a.second.at(row_b.first) == row_b.second.at(row_a.first);
        });
    });
}

class ResultConverter {
public:
    ResultConverter(const ParsedOutput& parsed_output, std::optional<std::size_t> buffer_bytes)
        : parsed_output_(&parsed_output),
          output_(parsed_output.metadata),
          buffer_bytes_(buffer_bytes ? *buffer_bytes : resolve_buffer_size()) {}

    ImportedOutput convert_tests() && {
        for (const auto& test : parsed_output_->tests) {
            for (const auto& [matrix_kind, matrix] : test.matrices) {
                if (find_result_template(test.name) && !matrix.empty()) {
                    output_.gpu_count = std::max<int>(output_.gpu_count, count_columns(matrix));
                }
            }
        }
        for (const auto& test : parsed_output_->tests) {
            add_test(test);
        }
        return std::move(output_);
    }

private:
    static int count_columns(const ValueMatrix& matrix) {
        return static_cast<int>(matrix.begin()->second.size());
    }

    /// nvbandwidth does not print its buffer size. Returns the size on the command line, or else 0
    /// (unknown) after a small-buffer warning, or else the default size of the tool's version.
    std::size_t resolve_buffer_size() {
        const auto option_value = parsed_output_->find_option("-b", "--bufferSize");
        if (const auto mebibytes = parse_number<unsigned>(option_value.value_or(""))) {
            return *mebibytes * MiB;
        }
        if (parsed_output_->has_small_buffer) {
            output_.notes.emplace_back(
                "nvbandwidth ran with an unknown buffer size below its default, so its bandwidths "
                "are not evaluated. Use --size to specify the buffer size.");
            return 0;
        }
        const auto buffer_bytes =
            parsed_output_->get_minor_version().value_or(7) < 7 ? 64 * MiB : 512 * MiB;
        output_.notes.push_back(
            fmt::format("The nvbandwidth buffer size is assumed to be the default, {}. Use --size "
                        "to specify another.",
                        format_size(buffer_bytes)));
        return buffer_bytes;
    }

    void omit_test(const TestOutput& test, std::string_view reason) {
        output_.omitted_cases.push_back(fmt::format("{}: {}", test.name, reason));
    }

    void add_test(const TestOutput& test) {
        auto result_template = find_result_template(test.name);
        if (!test.error.empty() || test.is_waived) {
            add_unmeasured_results(test, result_template);
        } else if (!result_template) {
            omit_test(test, test.name.starts_with("multinode")
                                ? "multi-node tests are not supported"
                                : "unsupported test");
        } else if (test.matrices.empty()) {
            omit_test(test, "the output has no values for this test");
        } else if (test.name == "device_to_device_latency_sm" &&
                   parsed_output_->get_minor_version().value_or(8) < 8) {
            omit_test(test, "before version 0.8, this test measures host memory by mistake");
        } else {
            add_matrices(test, *result_template);
        }
    }

    void add_unmeasured_results(const TestOutput& test,
                                const std::optional<ResultTemplate>& result_template) {
        const auto fallback_probe = test.is_waived ? ProbeId::peer : ProbeId::host_device;
        Result test_result{
            .probe = result_template ? result_template->definition.probe : fallback_probe,
            .variant = test.name};
        if (!test.is_waived) {
            const bool is_data_mismatch = contains_text(test.error, "h_errorFlag") ||
                                          contains_text(test.error, "Invalid value when checking");
            mark_unmeasured(test_result, Status::failed,
                            is_data_mismatch
                                ? Reason{ReasonCode::data_mismatch,
                                         "nvbandwidth reported a data mismatch: " + test.error}
                                : Reason{ReasonCode::other, "nvbandwidth failed: " + test.error});
            output_.add_result(test_result);
        } else if (result_template && is_pairwise(result_template->definition) &&
                   output_.gpu_count > 1 && result_template->result.method != Method::tma) {
            // nvbandwidth waives pairwise tests if no pair has P2P access.
            for (int row_index = 0; row_index < output_.gpu_count; ++row_index) {
                for (int column_index = 0; column_index < output_.gpu_count; ++column_index) {
                    add_cell(*result_template, row_index, column_index, {});
                }
            }
            converted_pairs_.clear();
        } else {
            mark_unmeasured(test_result, Status::skipped,
                            {ReasonCode::unsupported, "nvbandwidth waived the test"});
            output_.add_result(test_result);
        }
    }

    void add_matrices(const TestOutput& test, const ResultTemplate& result_template) {
        const bool has_gpu_pairs = is_pairwise(result_template.definition);
        const bool is_duplex =
            has_gpu_pairs && result_template.result.traffic_pattern == TrafficPattern::duplex;
        for (const auto& [matrix_kind, matrix] : test.matrices) {
            const int row_count = has_gpu_pairs ? count_columns(matrix) : 1;
            if (matrix.rbegin()->first >= row_count ||
                (matrix_kind != MatrixKind::single && !is_duplex)) {
                omit_test(test, "unexpected matrix dimensions for this test");
                return;
            }
            if (std::ssize(matrix) < row_count) {
                omit_test(test, fmt::format("{} of {} rows are missing", row_count - matrix.size(),
                                            row_count));
            }
        }
        // For a bidirectional kernel copy, version 0.5 prints the sum of both directions. Only that
        // version's caption contains "<->" above a single matrix.
        const bool is_sum_of_directions =
            is_duplex && result_template.result.method == Method::kernel &&
            (parsed_output_->get_minor_version() ? parsed_output_->get_minor_version() == 5
                                                 : contains_text(test.caption, "<->"));
        for (const auto& [matrix_kind, matrix] : test.matrices) {
            add_matrix(result_template,
                       is_sum_of_directions && matrix_kind == MatrixKind::single ? MatrixKind::total
                                                                                 : matrix_kind,
                       matrix);
        }
        converted_pairs_.clear();
    }

    /// Adds a result for each cell of `matrix`. The three matrices of a bidirectional test overlap,
    /// so `add_cell` skips a (source, destination) pair that an earlier matrix has supplied.
    void add_matrix(ResultTemplate result_template, MatrixKind matrix_kind,
                    const ValueMatrix& matrix) {
        if (matrix_kind == MatrixKind::column_to_row || matrix_kind == MatrixKind::row_to_column) {
            // These two matrix kinds have the same data direction in read tests and in write tests,
            // so they override the roles of the test definition.
            result_template.definition.source_role =
                matrix_kind == MatrixKind::column_to_row ? column : row;
            result_template.definition.destination_role =
                matrix_kind == MatrixKind::column_to_row ? row : column;
        }
        const bool has_gpu_pairs = is_pairwise(result_template.definition);
        const bool use_upper_triangle = (matrix_kind == MatrixKind::column_to_row ||
                                         matrix_kind == MatrixKind::row_to_column) &&
                                        matrix.size() > 1 &&
                                        std::ssize(matrix) == count_columns(matrix) &&
                                        is_symmetric(matrix);
        for (const auto& [row_index, row_values] : matrix) {
            for (int column_index = use_upper_triangle ? row_index : 0;
                 column_index < std::ssize(row_values); ++column_index) {
                auto value = row_values[column_index];
                // Version 0.1 prints 0.00 instead of N/A. A GPU-to-GPU matrix reveals this by a 0
                // on its diagonal; other matrices need the version number.
                if (value == 0 && (has_gpu_pairs ? row_values[row_index] == 0
                                                 : parsed_output_->get_minor_version() == 1)) {
                    value.reset();
                }
                add_cell(result_template, row_index, column_index,
                         value && matrix_kind == MatrixKind::total ? *value / 2 : value);
            }
        }
    }

    void add_cell(const ResultTemplate& result_template, int row_index, int column_index,
                  CellValue value) {
        const auto& definition = result_template.definition;
        const auto get_endpoint_id = [&](EndpointRole role) -> std::string {
            return role == host    ? unknown_host_memory_id
                   : role == peers ? all_peers_id
                                   : make_imported_gpu_id(role == row ? row_index : column_index);
        };
        auto result = result_template.result;
        result.source = get_endpoint_id(definition.source_role);
        result.destination = get_endpoint_id(definition.destination_role);
        if ((is_pairwise(definition) && column_index == row_index) ||
            !converted_pairs_.emplace(result.source, result.destination).second) {
            return;
        }
        const bool is_source_executor =
            result.variant == variants::push || definition.destination_role == host;
        result.executor = is_source_executor ? result.source : result.destination;
        if (result.memory == MemoryKind::pinned &&
            parsed_output_->find_option("-d", "--disableAffinity")) {
            result.page_placement = "unknown: nvbandwidth ran with --disableAffinity";
        }
        // For a device-local copy, linkmeter counts bytes read plus bytes written, whereas
        // nvbandwidth counts each copied byte once.
        const int pass_count =
            result.probe == ProbeId::gpu && result.metric == Metric::copy ? 2 : 1;
        result.bytes = result.unit == Unit::nanoseconds ? 2 * MiB : buffer_bytes_ * pass_count;
        if (value) {
            output_.add_result(std::move(result), *value * pass_count);
        } else {
            result.reason = is_pairwise(definition)
                                ? Reason{ReasonCode::missing_in_import,
                                         "nvbandwidth reported no value for this GPU pair"}
                                : Reason{ReasonCode::other, "nvbandwidth reported no value"};
            output_.add_result(std::move(result));
        }
    }

    const ParsedOutput* parsed_output_;
    ImportedOutput output_;
    std::size_t buffer_bytes_;
    /// The (source, destination) pairs that already have a result in the current test.
    std::set<std::pair<ComponentId, ComponentId>> converted_pairs_;
};

}  // namespace

ImportedOutput convert_parsed_output(const ParsedOutput& parsed_output,
                                     std::optional<std::size_t> buffer_bytes) {
    auto output = ResultConverter(parsed_output, buffer_bytes).convert_tests();
    output.visible_device_indices = parsed_output.get_visible_device_indices();
    return output;
}

}  // namespace linkmeter::nvbandwidth
