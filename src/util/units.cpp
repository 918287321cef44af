#include "util/units.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t max_size_bytes = 1024 * GiB;
constexpr double max_duration_seconds = 365 * 24 * 3600.0;

/// Parses a positive number with a unit suffix, and multiplies it by the unit's factor.
std::optional<double> parse_quantity(std::string_view text,
                                     const std::map<std::string, double>& units) {
    const auto lower_case_text = to_lower_case(trim_whitespace(text));
    const auto digit_count =
        std::min(lower_case_text.find_first_not_of("0123456789."), lower_case_text.size());
    const auto number =
        parse_number<double>(std::string_view(lower_case_text).substr(0, digit_count));
    const auto unit = units.find(trim_whitespace(lower_case_text.substr(digit_count)));
    if (!number || *number <= 0 || unit == units.end()) {
        return std::nullopt;
    }
    return *number * unit->second;
}

}  // namespace

std::size_t clamp_to_bytes(double bytes) {
    return bytes > 0 ? static_cast<std::size_t>(std::min(bytes, 0x1p63)) : 0;
}

std::string format_size(std::size_t bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    auto amount = static_cast<double>(bytes);
    std::size_t unit_index = 0;
    for (; amount >= KiB; ++unit_index) {
        amount /= KiB;
    }
    return fmt::format("{:.4g} {}", amount, units.at(unit_index));
}

std::string format_value(double value) {
    if (std::abs(value) < 0.9995) {
        return fmt::format("{:.3g}", value);
    }
    if (std::abs(value) < 99.95) {
        return fmt::format("{:.{}f}", value, std::abs(value) < 9.995 ? 2 : 1);
    }
    auto digits = fmt::format("{:.0f}", std::abs(value));
    for (auto index = digits.size(); index > 3; index -= 3) {
        digits.insert(index - 3, ",");
    }
    return value < 0 ? "-" + digits : digits;
}

std::size_t parse_size(std::string_view text) {
    std::map<std::string, double> units{{"", 1}, {"b", 1}};
    double factor = 1;
    for (const std::string prefix : {"k", "m", "g", "t"}) {
        factor *= KiB;
        units[prefix] = units[prefix + "b"] = units[prefix + "i"] = units[prefix + "ib"] = factor;
    }
    const auto bytes = parse_quantity(text, units);
    if (!bytes || *bytes != std::floor(*bytes) || *bytes > max_size_bytes) {
        throw InputError(fmt::format(
            "'{}' is not a size such as 64MiB: expected an integer byte count from 1 B to 1 TiB",
            trim_whitespace(text)));
    }
    return static_cast<std::size_t>(*bytes);
}

std::vector<std::size_t> parse_sizes(std::string_view text) {
    std::set<std::size_t> sizes;
    const bool has_units = text.find_first_of("kKmMgGtT") != std::string_view::npos;
    for (const auto& item : split_string(text, ",")) {
        // In "1,5GiB" or "8,64MiB" the first number is unlikely to mean bytes.
        if (has_units && parse_number<std::size_t>(item).value_or(KiB) < KiB) {
            throw InputError(
                fmt::format("'{}' in '{}' needs its own unit, as in 8MiB,1.5GiB", item, text));
        }
        const auto separator_index = item.find("..");
        const auto min_bytes = parse_size(item.substr(0, separator_index));
        const auto max_bytes = separator_index == std::string::npos
                                   ? min_bytes
                                   : parse_size(item.substr(separator_index + 2));
        if (min_bytes > max_bytes) {
            throw InputError(fmt::format("the size range '{}' ends below its start", item));
        }
        const auto sweep = make_size_sweep(min_bytes, max_bytes, 2);
        sizes.insert(sweep.begin(), sweep.end());
    }
    if (sizes.empty()) {
        throw InputError("no size given: expected a value such as 64MiB or 4KiB..1GiB");
    }
    return {sizes.begin(), sizes.end()};
}

double parse_seconds(std::string_view text) {
    const auto seconds = parse_quantity(
        text, {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}});
    if (!seconds || *seconds > max_duration_seconds) {
        throw InputError(
            fmt::format("'{}' is not a duration such as 20s, 500ms or 10m (maximum: 365d)",
                        trim_whitespace(text)));
    }
    return *seconds;
}

std::vector<std::size_t> make_size_sweep(std::size_t min_bytes, std::size_t max_bytes,
                                         std::size_t factor) {
    std::vector<std::size_t> sizes;
    for (auto size = min_bytes; size < max_bytes; size *= factor) {
        sizes.push_back(size);
    }
    sizes.push_back(max_bytes);
    return sizes;
}

}  // namespace linkmeter
