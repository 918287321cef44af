#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "import/nvbandwidth/parsed_output.hpp"
#include "import/nvbandwidth/text_matrix.hpp"

namespace linkmeter::nvbandwidth {

/// Extracts nvbandwidth's text output from a terminal log or support ticket, line by line.
class TextParser {
public:
    /// `on_output` is called at the end of each run of the tool.
    explicit TextParser(std::function<void(ParsedOutput)> on_output)
        : on_output_(std::move(on_output)) {}

    void read_line(std::string_view line, std::size_t line_number);
    /// Ends the current run of the tool and passes it to `on_output`. If only a command line has
    /// been read since the previous run, returns the tokens of that command line instead.
    std::vector<std::string> finish_output_and_take_command();

private:
    /// These two functions return false if `line` is of another kind. A header line is a version,
    /// device, warning or command line. A test line is a Running, Waiving, caption or SUM line.
    bool try_read_header_line(std::string_view line, TokenSpan tokens);
    bool try_read_test_line(std::string_view line, TokenSpan tokens);
    void read_error_line(std::string_view line);
    /// `sum_line_name` and `sum` are the fields of the SUM line, if such a line ends the matrix.
    void end_matrix(std::string_view sum_line_name = {}, std::optional<double> sum = {});
    void end_test();
    void add_test(TestOutput test);
    void finish_started_output();
    [[nodiscard]] bool is_awaiting_matrix() const;

    std::function<void(ParsedOutput)> on_output_;
    ParsedOutput parsed_output_;
    /// The test of the most recent "Running" line or matrix.
    TestOutput test_;
    std::string caption_;
    TextMatrix matrix_;
    std::size_t matrix_line_number_ = 0;
    /// The number of tokens to skip at the start of a matrix line: the log prefix up to and
    /// including its last numeric token, which would otherwise be read as a label or a value.
    std::size_t prefix_token_count_ = 0;
    std::size_t matrix_token_count_ = 0;
    /// The log prefix of the "Driver Version" line, followed by the lines after that line. The last
    /// line before the device list may hold the host name.
    std::vector<std::string> preamble_lines_;
};

}  // namespace linkmeter::nvbandwidth
