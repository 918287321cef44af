#include "import/comm_scope/comm_scope_importer.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "import/comm_scope/benchmarks.hpp"
#include "import/json_text.hpp"
#include "import/pasted_text.hpp"
#include "util/text.hpp"
#include "util/utc_time.hpp"

namespace linkmeter::comm_scope {
namespace {

constexpr const char* tool_name = "Comm|Scope";
constexpr std::array json_keys{"benchmarks"};

bool can_parse_segment(const InputSegment& segment) {
    return segment.json != nullptr && has_any_member(*segment.json, json_keys);
}

BenchmarkRow parse_benchmark_row(const nlohmann::json& entry) {
    auto error = get_text_member(entry, "error_message") + get_text_member(entry, "skip_message");
    if (error.empty() && get_member(entry, "error_occurred") == true) {
        error = "no error message";
    }
    return {
        .name = get_text_member(entry, "name"),
        .bytes_per_second = get_number_member(entry, "bytes_per_second"),
        .bytes = error.empty() ? get_number_member(entry, "bytes") : std::nullopt,
        .repetition_count = parse_number<int>(get_text_member(entry, "repetitions")).value_or(0),
        .error = error};
}

void parse_output(const InputSegment& segment, const ImportOptions& /*options*/,
                  const OutputSink& sink) {
    const auto& context = get_member(*segment.json, "context");
    // Older versions write the date without a time zone; `parse_time` rejects such a date.
    const auto date = parse_time(get_text_member(context, "date"));
    ImportedOutput output{.tool = tool_name,
                          .host = get_text_member(context, "host_name"),
                          .start_time = date ? format_time(*date) : ""};
    std::vector<BenchmarkRow> rows;
    for (const auto& entry : get_array_member(*segment.json, "benchmarks")) {
        rows.push_back(parse_benchmark_row(entry));
    }
    convert_benchmark_rows(rows, output);
    sink(std::move(output));
}

/// Returns a hint if `text` is Comm|Scope's console table, which has unquoted benchmark names.
std::string_view find_format_hint(std::string_view text) {
    return contains_text(text, "Comm_") && !contains_text(text, "\"Comm_")
               ? "Comm|Scope console output is not supported; run Comm|Scope with "
                 "--benchmark_format=json"
               : "";
}

}  // namespace

Importer make_importer() {
    return {.name = tool_name,
            .supported_formats = "JSON",
            .json_keys = json_keys,
            .can_parse_segment = can_parse_segment,
            .parse_output = parse_output,
            .find_format_hint = find_format_hint};
}

}  // namespace linkmeter::comm_scope
