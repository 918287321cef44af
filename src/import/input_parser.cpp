#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "import/import.hpp"
#include "import/importer.hpp"
#include "import/json_text.hpp"
#include "import/pasted_text.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Returns false if the line prefix `label` is a task number, a log level or a tool name.
bool is_host_label(const std::string& label) {
    constexpr std::array log_prefixes{"trace",   "debug", "info",   "notice", "warn",
                                      "warning", "error", "stdout", "stderr"};
    const auto lower_label = to_lower_case(label);
    return !parse_number<int>(label) && std::ranges::count(log_prefixes, lower_label) == 0 &&
           std::ranges::none_of(get_importers(), [&](const Importer& importer) {
               return to_lower_case(importer.name) == lower_label;
           });
}

bool is_tool_output_line(std::string_view line) {
    return line == "{" || std::ranges::any_of(get_importers(), [&](const Importer& importer) {
               return importer.is_signature_line != nullptr && importer.is_signature_line(line);
           });
}

/// True if `text` contains the JSON key of any importer, or the run file's "schema" key. The latter
/// lets a run file be rejected with a specific message.
bool contains_known_json_key(std::string_view text) {
    const auto contains_key = [&](const char* key) {
        return contains_text(text, fmt::format("\"{}\"", key));
    };
    return contains_key("schema") ||
           std::ranges::any_of(get_importers(), [&](const Importer& importer) {
               return std::ranges::any_of(importer.json_keys, contains_key);
           });
}

/// Removes from `text` and returns the lines before the first line that starts a JSON object.
std::string_view take_text_before_json(std::string_view& text) {
    const auto original_text = text;
    while (!text.empty() && !is_json_object_start(text)) {
        take_line(text);
    }
    return original_text.substr(0, original_text.size() - text.size());
}

std::string describe_supported_formats() {
    std::vector<std::string> formats;
    for (const auto& importer : get_importers()) {
        formats.push_back(fmt::format("{} ({})", importer.name, importer.supported_formats));
    }
    return join_strings(formats, ", ");
}

/// Splits one input file into segments and passes each to the importers that accept it.
class InputParser {
public:
    InputParser(std::string input_name, const ImportOptions& options)
        : input_name_(std::move(input_name)), options_(&options) {}

    std::vector<ImportedOutput> parse_input(std::string_view text) && {
        const bool has_json = contains_known_json_key(text);
        for (const auto& [label, lines] :
             split_by_line_label(normalize_pasted_text(text), is_tool_output_line)) {
            label_host_ = is_host_label(label) ? label : "";
            if (has_json) {
                parse_mixed_stream(lines);
            } else {
                try_dispatch_segment({.text = lines});
            }
        }
        if (std::ranges::all_of(
                outputs_, [](const ImportedOutput& output) { return output.results.empty(); })) {
            throw InputError(explain_missing_results(text));
        }
        return std::move(outputs_);
    }

private:
    void parse_mixed_stream(std::string_view text) {
        for (std::size_t line_number = 1; !text.empty();) {
            const auto plain_text = take_text_before_json(text);
            try_dispatch_segment({.text = plain_text, .first_line_number = line_number});
            line_number += std::ranges::count(plain_text, '\n');
            if (text.empty()) {
                break;
            }
            auto json_text = text;
            const auto json = take_json_object(text);
            json_text.remove_suffix(text.size());
            parse_json_segment({.text = json_text,
                                .first_line_number = line_number,
                                .json = &json,
                                .preceding_text = plain_text});
            line_number += std::ranges::count(json_text, '\n');
        }
    }

    void parse_json_segment(const InputSegment& segment) {
        if (try_dispatch_segment(segment)) {
            return;
        }
        if (segment.json->contains("schema") && segment.json->contains("machine")) {
            throw InputError("the file is already a linkmeter run file");
        }
        add_output({.omitted_cases = {fmt::format("line {}: unrecognized JSON object",
                                                  segment.first_line_number)}});
    }

    /// Returns false if no importer accepts the segment.
    bool try_dispatch_segment(const InputSegment& segment) {
        bool is_accepted = false;
        for (const auto& importer : get_importers()) {
            if (importer.can_parse_segment(segment)) {
                is_accepted = true;
                importer.parse_output(segment, *options_, [this](ImportedOutput output) {
                    add_output(std::move(output));
                });
            }
        }
        return is_accepted;
    }

    void add_output(ImportedOutput output) {
        check_result_limit(entry_count_ += 1 + output.results.size() + output.omitted_cases.size());
        output.input_name = input_name_;
        output.host = output.host.empty() ? label_host_ : output.host;
        outputs_.push_back(std::move(output));
    }

    [[nodiscard]] std::string explain_missing_results(std::string_view text) const {
        std::vector<std::string> reasons;
        for (const auto& output : outputs_) {
            std::ranges::copy(output.omitted_cases, std::back_inserter(reasons));
        }
        truncate_messages(reasons, 5);
        if (!reasons.empty()) {
            return "no importable results: " + join_strings(reasons, "; ");
        }
        if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
            return "the file is empty";
        }
        if (!outputs_.empty()) {
            return "the file contains no test or benchmark";
        }
        for (const auto& importer : get_importers()) {
            const auto hint =
                importer.find_format_hint != nullptr ? importer.find_format_hint(text) : "";
            if (!hint.empty()) {
                return std::string(hint);
            }
        }
        return "unrecognized or incomplete input; supported formats: " +
               describe_supported_formats();
    }

    std::string input_name_;
    const ImportOptions* options_;
    /// The host name in the line label of the text that is being parsed; empty if there is none.
    std::string label_host_;
    std::vector<ImportedOutput> outputs_;
    /// The number of outputs, results and omitted cases, which `max_imported_results` limits.
    std::size_t entry_count_ = 0;
};

}  // namespace

std::vector<ImportedOutput> parse_imported_outputs(std::string_view text,
                                                   const std::string& input_name,
                                                   const ImportOptions& options) {
    try {
        return InputParser(input_name, options).parse_input(text);
    } catch (const InputError& error) {
        throw InputError(sanitize_text(fmt::format("{}: {}", input_name, error.what())));
    }
}

}  // namespace linkmeter
