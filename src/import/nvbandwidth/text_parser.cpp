#include "import/nvbandwidth/text_parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "import/pasted_text.hpp"
#include "util/text.hpp"

namespace linkmeter::nvbandwidth {
namespace {

/// A row of the largest supported matrix (64 GPUs) has about 650 characters.
constexpr std::size_t max_line_length = 4096;

/// Returns the trimmed text after `marker`, or nullopt if the line does not contain it.
std::optional<std::string> find_text_after(std::string_view line, std::string_view marker) {
    const auto match = line.find(marker);
    return match == std::string_view::npos
               ? std::nullopt
               : std::optional(trim_whitespace(line.substr(match + marker.size())));
}

/// Returns the test name after `keyword`, as in "Running host_to_device_memcpy_ce.", or "" if the
/// token after `keyword` is not a test name.
std::string_view find_test_name_after(TokenSpan tokens, std::string_view keyword) {
    const auto match = std::ranges::find(tokens, keyword);
    auto name = tokens.end() - match < 2 ? "" : match[1];
    name.remove_suffix(name.ends_with('.') ? 1 : 0);
    const bool is_identifier =
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
    return is_identifier && std::ranges::count(name, '_') > 1 ? name : "";
}

/// Distinguishes "$ CUDA_VISIBLE_DEVICES=2 ./nvbandwidth -b 64" from prose about the tool.
bool is_command_line(TokenSpan tokens) {
    const auto executable = std::ranges::find_if(tokens, is_executable_name);
    return executable != tokens.end() &&
           (contains_text(*executable, "/nvbandwidth") || executable == tokens.begin() ||
            executable[-1].find_first_of("$#%=") != std::string_view::npos ||
            (executable + 1 != tokens.end() && executable[1].starts_with('-')));
}

/// Determines the matrix kind from a suffix of `sum_line_name`, such as "_read1", or else from the
/// same word in `caption`. Removes the suffix from `sum_line_name`.
MatrixKind parse_matrix_kind(std::string_view& sum_line_name, std::string_view caption) {
    const auto lower_caption = to_lower_case(caption);
    for (const std::string suffix : {"read1", "write1", "read2", "write2", "total"}) {
        const bool is_in_key = sum_line_name.ends_with("_" + suffix);
        if (is_in_key || contains_text(lower_caption, " " + suffix + " ")) {
            sum_line_name.remove_suffix(is_in_key ? suffix.size() + 1 : 0);
            return suffix == "total"       ? MatrixKind::total
                   : suffix.ends_with('1') ? MatrixKind::column_to_row
                                           : MatrixKind::row_to_column;
        }
    }
    return MatrixKind::single;
}

/// Several tests print the same caption; returns the name of the simplest test that prints
/// `caption`. Returns "" for a bidirectional host copy, whose caption does not show which direction
/// was timed.
std::string find_test_by_caption(std::string_view caption) {
    constexpr auto tests = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"CPU(row) -> GPU(column) bandwidth", "host_to_device_memcpy"},
         {"CPU(row) <- GPU(column) bandwidth", "device_to_host_memcpy"},
         {"GPU(row) -> GPU(column) bandwidth", "device_to_device_memcpy_read"},
         {"GPU(row) <- GPU(column) bandwidth", "device_to_device_memcpy_write"},
         {"GPU(column) Read", "device_to_device_bidirectional_memcpy_read"},
         {"GPU(column) Write", "device_to_device_bidirectional_memcpy_write"},
         {"latency SM CPU(row)", "host_device_latency"},
         {"Latency SM GPU(row)", "device_to_device_latency"}});
    for (const auto& [caption_text, name] : tests) {
        if (contains_text(caption, caption_text) &&
            (contains_text(caption, " SM ") || contains_text(caption, " CE "))) {
            return fmt::format("{}_{}", name, contains_text(caption, " SM ") ? "sm" : "ce");
        }
    }
    return contains_text(caption, "memcpy local GPU(column)") ? "device_local_copy" : "";
}

/// True if the values add up to `sum`, within the rounding error of two decimals.
bool matches_sum(const ValueMatrix& matrix, double sum) {
    double tolerance = 0.01;
    for (const auto& [row_label, row_values] : matrix) {
        for (const auto& value : row_values) {
            sum -= value.value_or(0);
            tolerance += 0.005;
        }
    }
    return std::abs(sum) <= tolerance;
}

}  // namespace

void TextParser::read_line(std::string_view line, std::size_t line_number) {
    const auto tokens = split_tokens(line.substr(0, max_line_length));
    check_result_limit(parsed_output_.metadata.omitted_cases.size() +
                       parsed_output_.metadata.notes.size());
    if (tokens.empty() || try_read_test_line(line, tokens) || try_read_header_line(line, tokens)) {
        return;
    }
    const bool is_in_matrix = matrix_.has_header() || matrix_.has_rows();
    const auto unprefixed_tokens =
        TokenSpan(tokens).subspan(std::min(prefix_token_count_, tokens.size()));
    if (matrix_.try_consume_line(unprefixed_tokens)) {
        matrix_line_number_ = is_in_matrix ? matrix_line_number_ : line_number;
        // Each result needs fewer than 4 tokens: a bidirectional test prints three matrices, and
        // the labels add a few tokens.
        check_result_limit((matrix_token_count_ += tokens.size()) / 4);
        return;
    }
    const bool has_letters =
        std::ranges::any_of(line, [](unsigned char c) { return std::isalpha(c); });
    // A new column header or a line of prose ends the current matrix. A line of up to 3 tokens is
    // not prose: it may be a log prefix or a marker for omitted rows.
    if (TextMatrix next_matrix; is_in_matrix && next_matrix.try_consume_line(unprefixed_tokens) &&
                                next_matrix.has_header()) {
        end_matrix();
        matrix_ = next_matrix;
        matrix_line_number_ = line_number;
    } else if (is_in_matrix && has_letters && tokens.size() > 3) {
        end_matrix();
    }
    read_error_line(line);
    if (!preamble_lines_.empty() && preamble_lines_.size() < 8) {
        preamble_lines_.emplace_back(line);
    }
}

bool TextParser::try_read_header_line(std::string_view line, TokenSpan tokens) {
    auto& versions = parsed_output_.metadata.versions;
    const auto device_token = std::ranges::find(tokens, "Device");
    if (const auto version = find_text_after(line, "nvbandwidth Version:")) {
        auto command_tokens = finish_output_and_take_command();
        parsed_output_.command_tokens = std::move(command_tokens);
        parsed_output_.metadata.versions[tool_name] = *version;
    } else if (const auto runtime_version = find_text_after(line, "CUDA Runtime Version:")) {
        finish_started_output();
        parsed_output_.set_cuda_version(*runtime_version);
    } else if (const auto driver_version = find_text_after(line, "Driver Version:");
               driver_version && !contains_text(line, "CUDA")) {
        finish_started_output();
        versions["nvidia_driver"] = *driver_version;
        preamble_lines_ = {std::string(line.substr(0, line.find("Driver Version:")))};
    } else if (contains_text(line, "buffer size that is smaller")) {
        parsed_output_.has_small_buffer = true;
    } else if (tokens.end() - device_token > 2 && device_token[1].ends_with(':') &&
               !is_awaiting_matrix() &&
               std::isalpha(static_cast<unsigned char>(device_token[2].front())) != 0 &&
               !contains_text(line, "->")) {
        finish_started_output();
        // `preamble_lines_` starts with the log prefix. The line before the device list holds the
        // host name if that line has exactly one token more than the log prefix.
        if (const auto last_line_tokens = split_tokens(
                preamble_lines_.size() > 1 ? preamble_lines_.back() : std::string_view());
            !last_line_tokens.empty() &&
            last_line_tokens.size() == split_tokens(preamble_lines_.front()).size() + 1 &&
            std::isalnum(static_cast<unsigned char>(last_line_tokens.back().front())) != 0) {
            parsed_output_.metadata.host = last_line_tokens.back();
        }
        preamble_lines_.clear();
        parsed_output_.add_device(line.substr(device_token[1].data() - line.data()));
    } else if (is_command_line(tokens)) {
        finish_output_and_take_command();
        parsed_output_.command_tokens = {tokens.begin(), tokens.end()};
    } else {
        return false;
    }
    return true;
}

bool TextParser::try_read_test_line(std::string_view line, TokenSpan tokens) {
    const auto sum_line_name =
        find_test_name_after(tokens, contains_text(line, "&&&&") ? "PERF" : "SUM");
    if (const auto name = find_test_name_after(tokens, "Running"); !name.empty()) {
        end_test();
        test_.name = name;
    } else if (const auto waived_name = find_test_name_after(tokens, "Waiving");
               !waived_name.empty() || tokens.back() == "Waived:") {
        end_test();
        add_test({.name = std::string(waived_name), .is_waived = true});
    } else if (contains_text(line, "(column)") &&
               (contains_text(line, "(GB/s)") || contains_text(line, "(ns)"))) {
        end_matrix();
        caption_ = line;
        // Ignore text after the caption, so that its numbers are not counted as a log prefix.
        const auto caption_end = std::find_if(tokens.begin(), tokens.end() - 1, [](auto token) {
            return contains_text(token, "(column)");
        });
        tokens = {tokens.begin(), caption_end + 1};
    } else if (!sum_line_name.empty()) {
        end_matrix(sum_line_name, parse_cell_value(tokens.back()).value_or(CellValue()));
    } else {
        return false;
    }
    // The fixed text of these lines has no number except the sum at the end, so any other number
    // belongs to a log prefix, such as a timestamp.
    prefix_token_count_ =
        tokens.rend() - std::find_if(tokens.rbegin() + 1, tokens.rend(), parse_cell_value);
    return true;
}

void TextParser::read_error_line(std::string_view line) {
    constexpr std::size_t max_error_length = 300;
    const bool belongs_to_test = is_awaiting_matrix();
    const bool is_error_line = line.starts_with("Error: ") || line.starts_with("ERROR: ");
    if (is_error_line && contains_text(line, "Testcase ")) {
        parsed_output_.metadata.omitted_cases.emplace_back(line.substr(0, max_error_length));
    } else if (contains_text(line, " in expression ") ||
               contains_text(line, "Invalid value when checking") ||
               (is_error_line && belongs_to_test)) {
        if (!belongs_to_test) {
            end_test();
        }
        test_.error =
            test_.error.empty() ? trim_whitespace(line.substr(0, max_error_length)) : test_.error;
    }
}

void TextParser::end_matrix(std::string_view sum_line_name, std::optional<double> sum) {
    const auto matrix = std::exchange(matrix_, {});
    const auto caption = std::exchange(caption_, {});
    auto& metadata = parsed_output_.metadata;
    if (!matrix.has_rows()) {
        // The input may contain only the SUM line of this test.
        if (!sum_line_name.empty() && test_.name.empty()) {
            metadata.omitted_cases.push_back(
                fmt::format("{}: the SUM line has no matrix", sum_line_name));
        }
        return;
    }
    const auto matrix_kind = parse_matrix_kind(sum_line_name, caption);
    // The matrix belongs to `test_` if that test has no error and no matrix of this kind. A matrix
    // with neither a caption nor a SUM line must also be the test's first matrix and have a header.
    const bool is_current_test = !test_.name.empty() && !test_.matrices.contains(matrix_kind) &&
                                 test_.error.empty() &&
                                 (test_.matrices.empty() || matrix_kind != MatrixKind::single) &&
                                 (!caption.empty() || !sum_line_name.empty() ||
                                  (test_.matrices.empty() && matrix.has_header()));
    auto name = !sum_line_name.empty() ? std::string(sum_line_name)
                : is_current_test      ? test_.name
                                       : find_test_by_caption(caption);
    if (name.empty()) {
        if (matrix.has_header() || !caption.empty()) {
            metadata.omitted_cases.push_back(fmt::format(
                "line {}: cannot identify the test of this matrix without a Running or SUM line",
                matrix_line_number_));
        }
        return;
    }
    if (!is_current_test || name != test_.name) {
        add_test(std::exchange(test_, {.name = name}));
    }
    if (sum_line_name.empty() && !is_current_test) {
        metadata.notes.push_back(
            fmt::format("The matrix at line {} has no test name. It is assumed to be {} based on "
                        "its caption, which other tests may also print.",
                        matrix_line_number_, name));
    }
    for (const int row_label : matrix.get_incomplete_row_labels()) {
        metadata.omitted_cases.push_back(
            fmt::format("{}: row {} does not have one value per column", name, row_label));
    }
    auto rows = matrix.get_complete_rows();
    if (sum && !matches_sum(rows, *sum)) {
        metadata.notes.push_back(fmt::format(
            "The values of {} do not add up to {:.2f}, the value in the SUM line.", name, *sum));
    }
    if (!rows.empty()) {
        test_.caption = caption;
        test_.matrices[matrix_kind] = std::move(rows);
    }
}

bool TextParser::is_awaiting_matrix() const {
    return !test_.name.empty() && test_.matrices.empty() && !matrix_.has_rows();
}

/// Ends the current run if it already has a test. Called for version and device lines, which after
/// a test belong to another program or to a run whose first lines are missing.
void TextParser::finish_started_output() {
    if (!parsed_output_.tests.empty() || !test_.name.empty() || matrix_.has_rows()) {
        finish_output_and_take_command();
    }
}

void TextParser::add_test(TestOutput test) {
    if (!test.name.empty() || test.is_waived || !test.error.empty()) {
        check_result_limit(parsed_output_.tests.size() + 1);
        parsed_output_.tests.push_back(std::move(test));
    }
}

void TextParser::end_test() {
    end_matrix();
    add_test(std::exchange(test_, {}));
    preamble_lines_.clear();
}

std::vector<std::string> TextParser::finish_output_and_take_command() {
    end_test();
    auto finished_output = std::exchange(parsed_output_, {});
    if (finished_output.tests.empty() && finished_output.metadata.omitted_cases.empty()) {
        return finished_output.metadata.versions.empty() ? finished_output.command_tokens
                                                         : std::vector<std::string>{};
    }
    on_output_(std::move(finished_output));
    return {};
}

}  // namespace linkmeter::nvbandwidth
