#include "util/host_range.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <set>
#include <tuple>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr std::string_view digit_characters = "0123456789";
constexpr std::string_view separators = ", \t\r\n";
/// Slurm stores a host number in 64 bits, and rejects a range longer than max_range_length.
constexpr std::size_t max_digit_count = 18;
constexpr std::uint64_t max_range_length = 65'536;

bool is_name_character(unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
}

struct NumberedHost {
    std::string_view prefix;
    std::string_view number;  ///< the digits that the name ends with

    explicit NumberedHost(std::string_view host)
        : prefix(host.substr(0, host.find_last_not_of(digit_characters) + 1)),
          number(host.substr(prefix.size())) {}
    [[nodiscard]] auto get_sort_key() const { return std::tuple(prefix, number.size(), number); }
};

/// Zero-pads `number` to the width of `first_number`, the start of its range, as Slurm does.
std::string pad_number(std::uint64_t number, std::string_view first_number) {
    return fmt::format("{:0{}}", number, first_number.size());
}

void check_host_count(std::uint64_t count) {
    if (count > max_host_count) {
        throw InputError(fmt::format("the host count exceeds the limit of {}", max_host_count));
    }
}

/// Expands the text between a pair of brackets, such as "001-003,7", into a list of numbers.
std::vector<std::string> expand_bracket(std::string_view bracket) {
    std::vector<std::string> numbers;
    for (const auto& range : split_string(bracket, ",")) {
        const auto dash_index = range.find('-');
        const auto first_number = range.substr(0, dash_index);
        const auto last_number =
            dash_index == std::string::npos ? first_number : range.substr(dash_index + 1);
        const auto range_start = parse_number<std::uint64_t>(first_number);
        const auto range_end = parse_number<std::uint64_t>(last_number);
        if (!range_start || !range_end || *range_start > *range_end ||
            std::max(first_number.size(), last_number.size()) > max_digit_count) {
            throw InputError(fmt::format("'{}' is not an ascending range of numbers", range));
        }
        check_host_count(numbers.size() + (*range_end - *range_start + 1));
        for (auto number = *range_start; number <= *range_end; ++number) {
            numbers.push_back(pad_number(number, first_number));
        }
    }
    if (numbers.empty()) {
        throw InputError("a bracket is empty");
    }
    return numbers;
}

/// Removes the next bracket or literal from `text` and returns its expansions.
std::vector<std::string> consume_segment(std::string_view& text) {
    const bool is_bracket = text.front() == '[';
    const std::size_t end = is_bracket
                                ? text.find(']')
                                : std::ranges::find_if_not(text, is_name_character) - text.begin();
    if (end == std::string_view::npos) {
        throw InputError("a bracket is not closed");
    }
    if (end == 0) {
        throw InputError("a host name may contain only letters, digits, '-', '_' and '.'");
    }
    const auto segment = text.substr(0, end);
    text.remove_prefix(is_bracket ? end + 1 : end);
    return is_bracket ? expand_bracket(segment.substr(1)) : std::vector{std::string(segment)};
}

std::vector<std::string> consume_host_expression(std::string_view& text) {
    std::vector<std::string> names{""};
    while (!text.empty() && separators.find(text.front()) == std::string_view::npos) {
        const auto suffixes = consume_segment(text);
        check_host_count(names.size() * suffixes.size());
        std::vector<std::string> extended_names;
        for (const auto& name : names) {
            for (const auto& suffix : suffixes) {
                if (extended_names.emplace_back(name + suffix).size() > max_host_name_length) {
                    throw InputError(fmt::format("a host name exceeds the limit of {} characters",
                                                 max_host_name_length));
                }
            }
        }
        names = std::move(extended_names);
    }
    return names;
}

/// Compresses sorted `numbers` into ranges, such as "001-003,7".
std::string format_number_ranges(const std::vector<std::string_view>& numbers) {
    std::vector<std::string> ranges;
    for (std::size_t start_index = 0, count = 0; start_index < numbers.size();
         start_index += count) {
        const auto first_number = numbers[start_index];
        const auto start = parse_number<std::uint64_t>(first_number).value_or(0);
        count = 1;
        while (start_index + count < numbers.size() && count < max_range_length &&
               numbers[start_index + count] == pad_number(start + count, first_number)) {
            ++count;
        }
        ranges.push_back(
            count == 1 ? std::string(first_number)
                       : fmt::format("{}-{}", first_number, numbers[start_index + count - 1]));
    }
    return join_strings(ranges, ",");
}

void sort_unique_hosts(std::vector<std::string>& hosts) {
    std::ranges::sort(hosts, is_host_ordered_before);
    hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view text) {
    std::vector<std::string> hosts;
    std::set<std::string> seen_hosts;
    std::size_t host_count = 0;
    try {
        for (auto remaining = text;;) {
            remaining.remove_prefix(
                std::min(remaining.find_first_not_of(separators), remaining.size()));
            if (remaining.empty()) {
                return hosts;
            }
            for (auto& host : consume_host_expression(remaining)) {
                check_host_count(++host_count);
                if (seen_hosts.insert(host).second) {
                    hosts.push_back(std::move(host));
                }
            }
        }
    } catch (const InputError& error) {
        throw InputError(fmt::format("'{}{}' is not a host list such as node[001-500]: {}",
                                     text.substr(0, 80), text.size() > 80 ? "..." : "",
                                     error.what()));
    }
}

std::string format_slurm_hostlist(std::vector<std::string> hosts) {
    std::erase_if(hosts, [](const auto& host) { return !is_safe_host_name(host); });
    sort_unique_hosts(hosts);
    std::vector<std::string> items;
    for (std::size_t index = 0; index < hosts.size();) {
        const NumberedHost first_host(hosts[index]);
        std::vector numbers{first_host.number};
        // Slurm 22 accepts no text after a bracket, so only the trailing number is compressed.
        for (++index; index < hosts.size() && !first_host.number.empty() &&
                      NumberedHost(hosts[index]).prefix == first_host.prefix;
             ++index) {
            numbers.push_back(NumberedHost(hosts[index]).number);
        }
        items.push_back(numbers.size() == 1 ? hosts[index - 1]
                                            : fmt::format("{}[{}]", first_host.prefix,
                                                          format_number_ranges(numbers)));
    }
    return join_strings(items, ",");
}

std::string format_hosts(std::vector<std::string> hosts) {
    sort_unique_hosts(hosts);
    auto text = format_slurm_hostlist(hosts);
    for (const auto& host : hosts) {
        if (!is_safe_host_name(host)) {
            text += fmt::format("{}\"{}\"", text.empty() ? "" : ", ", sanitize_text(host));
        }
    }
    return text;
}

bool is_safe_host_name(std::string_view host) {
    // scontrol interprets the name ALL as every host of the cluster.
    return !host.empty() && host.size() <= max_host_name_length && host.front() != '-' &&
           std::ranges::all_of(host, is_name_character) &&
           NumberedHost(host).number.size() <= max_digit_count && to_upper_case(host) != "ALL";
}

bool is_host_ordered_before(std::string_view a, std::string_view b) {
    return NumberedHost(a).get_sort_key() < NumberedHost(b).get_sort_key();
}

}  // namespace linkmeter
