#include "import/nvbandwidth/nvbandwidth_importer.hpp"

#include <array>
#include <utility>

#include "import/json_text.hpp"
#include "import/nvbandwidth/json_parser.hpp"
#include "import/nvbandwidth/result_converter.hpp"
#include "import/nvbandwidth/text_parser.hpp"
#include "import/pasted_text.hpp"

namespace linkmeter::nvbandwidth {
namespace {

constexpr std::array json_keys{"nvbandwidth", "testcases", "bandwidth_matrix"};

/// Accepts every text segment, because a pasted excerpt may contain no fixed marker.
bool can_parse_segment(const InputSegment& segment) {
    return segment.json == nullptr || has_any_member(*segment.json, json_keys);
}

/// Calls `on_output` for each nvbandwidth run in `text`. If `text` ends with a command line that no
/// output follows, returns the tokens of that command line.
std::vector<std::string> parse_text_and_get_command(std::string_view text, std::size_t line_number,
                                                    std::function<void(ParsedOutput)> on_output) {
    TextParser parser(std::move(on_output));
    while (!text.empty()) {
        parser.read_line(take_line(text), line_number++);
    }
    return parser.finish_output_and_take_command();
}

void parse_output(const InputSegment& segment, const ImportOptions& options,
                  const OutputSink& sink) {
    const auto emit_output = [&](const ParsedOutput& parsed_output) {
        sink(convert_parsed_output(parsed_output, options.buffer_bytes));
    };
    if (segment.json == nullptr) {
        parse_text_and_get_command(segment.text, segment.first_line_number, emit_output);
        return;
    }
    auto parsed_output = parse_json_output(*segment.json);
    // `preceding_text` was already parsed as a segment of its own, so only its trailing command
    // line is used here.
    parsed_output.command_tokens =
        parse_text_and_get_command(segment.preceding_text, 1, [](const ParsedOutput&) {});
    emit_output(parsed_output);
}

bool is_signature_line(std::string_view line) {
    return line.starts_with("nvbandwidth Version") ||
           (line.starts_with("Running ") && contains_text(line, "_"));
}

}  // namespace

Importer make_importer() {
    return {.name = tool_name,
            .supported_formats = "text or JSON",
            .json_keys = json_keys,
            .can_parse_segment = can_parse_segment,
            .parse_output = parse_output,
            .is_signature_line = is_signature_line};
}

}  // namespace linkmeter::nvbandwidth
