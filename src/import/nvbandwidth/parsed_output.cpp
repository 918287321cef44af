#include "import/nvbandwidth/parsed_output.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "import/pasted_text.hpp"
#include "model/machine.hpp"
#include "util/text.hpp"

namespace linkmeter::nvbandwidth {
namespace {

/// nvbandwidth prints the PCI domain, bus and device, but no function.
std::string parse_short_bus_id(std::string_view text) {
    std::vector<unsigned> numbers;
    for (const auto& field : split_string(text.substr(0, text.find('.')), ":")) {
        const auto* end = field.data() + field.size();
        if (std::from_chars(field.data(), end, numbers.emplace_back(), 16).ptr != end) {
            return {};
        }
    }
    return numbers.size() == 3 ? format_bus_id(numbers[0], numbers[1], numbers[2], 0) : "";
}

/// Returns "2094.08" for "2094,08", "2.094,08" and "2,094.08". `token` must contain a comma.
std::string normalize_decimal_separator(std::string_view token) {
    const auto separator_index = token.find_last_of(".,");
    std::string integer_digits(token.substr(0, separator_index));
    const auto fraction_digits = token.substr(separator_index + 1);
    if (integer_digits.size() > 4 &&
        integer_digits[integer_digits.size() - 4] == (token[separator_index] == ',' ? '.' : ',')) {
        integer_digits.erase(integer_digits.size() - 4, 1);
    } else if (fraction_digits.size() == 3) {
        return {};
    }
    return integer_digits.empty() || fraction_digits.empty()
               ? ""
               : fmt::format("{}.{}", integer_digits, fraction_digits);
}

}  // namespace

void ParsedOutput::add_device(std::string_view entry) {
    const auto colon_index = entry.find(':');
    const auto ordinal = parse_number<int>(entry.substr(0, colon_index));
    if (colon_index == std::string_view::npos || !ordinal) {
        return;
    }
    static_cast<void>(make_imported_gpu_id(*ordinal));  // throws if out of range
    ListedGpu gpu{.name = trim_whitespace(entry.substr(colon_index + 1))};
    if (const auto suffix_index = gpu.name.rfind(": (");
        suffix_index != std::string::npos && gpu.name.ends_with(')')) {
        metadata.host = gpu.name.substr(suffix_index + 3, gpu.name.size() - suffix_index - 4);
        gpu.name.resize(suffix_index);
    }
    if (const auto suffix_index = gpu.name.rfind('(');
        suffix_index != std::string::npos && gpu.name.ends_with(')')) {
        gpu.bus_id = parse_short_bus_id(
            gpu.name.substr(suffix_index + 1, gpu.name.size() - suffix_index - 2));
        gpu.name =
            gpu.bus_id.empty() ? gpu.name : trim_whitespace(gpu.name.substr(0, suffix_index));
    }
    metadata.gpus_by_ordinal[*ordinal] = std::move(gpu);
    metadata.gpu_count = std::max(metadata.gpu_count, *ordinal + 1);
}

void ParsedOutput::set_cuda_version(std::string_view version) {
    version = version.substr(0, version.find(' '));
    const auto number = parse_number<int>(version);
    metadata.versions["nvidia_runtime"] =
        number ? fmt::format("CUDA {}.{}", *number / 1000, *number % 1000 / 10)
               : fmt::format("CUDA {}", version);
}

std::optional<int> ParsedOutput::get_minor_version() const {
    const auto found = metadata.versions.find(metadata.tool);
    if (found == metadata.versions.end()) {
        return std::nullopt;
    }
    const auto version_fields = split_string(found->second, ".");
    constexpr int post_1_0_version = 1000;
    if (version_fields.size() < 2) {
        return std::nullopt;
    }
    return version_fields[0] == "v0" || version_fields[0] == "0"
               ? parse_number<int>(version_fields[1])
               : post_1_0_version;
}

std::optional<std::string> ParsedOutput::find_option(std::string_view short_name,
                                                     std::string_view long_name) const {
    for (auto token = std::ranges::find_if(command_tokens, is_executable_name);
         token != command_tokens.end(); ++token) {
        for (const auto option_name : {short_name, long_name}) {
            if (*token == option_name) {
                return token + 1 == command_tokens.end() ? "" : token[1];
            }
            if (token->starts_with(option_name)) {
                return token->substr(option_name.size() +
                                     ((*token)[option_name.size()] == '=' ? 1 : 0));
            }
        }
    }
    return std::nullopt;
}

std::vector<int> ParsedOutput::get_visible_device_indices() const {
    constexpr std::string_view variable_prefix = "CUDA_VISIBLE_DEVICES=";
    std::string device_list;
    for (const auto& token : command_tokens) {
        device_list =
            token.starts_with(variable_prefix) ? token.substr(variable_prefix.size()) : device_list;
    }
    std::erase_if(device_list, [](char c) { return c == '"' || c == '\'' || c == ';'; });
    std::vector<int> device_indices;
    for (const auto& item : split_string(device_list, ",")) {
        const auto device_index = parse_number<unsigned short>(item);
        // The entry is a UUID, from which the GPU's index cannot be determined.
        if (!device_index) {
            return {};
        }
        device_indices.push_back(*device_index);
    }
    return device_indices;
}

std::optional<CellValue> parse_cell_value(std::string_view token) {
    if (token == "N/A") {
        return std::make_optional<CellValue>();
    }
    const auto number = contains_text(token, ",")
                            ? parse_number<double>(normalize_decimal_separator(token))
                            : parse_number<double>(token);
    return number ? std::make_optional<CellValue>(number) : std::nullopt;
}

}  // namespace linkmeter::nvbandwidth
