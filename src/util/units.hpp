#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace linkmeter {

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;

constexpr std::size_t round_up(std::size_t bytes, std::size_t step) {
    return (bytes + step - 1) / step * step;
}

/// One GB is 10^9 bytes.
constexpr double to_gigabytes_per_second(std::size_t bytes, double seconds) {
    return static_cast<double>(bytes) / seconds / 1e9;
}

/// Truncates `bytes` to an integer in [0, 2^63]. NaN becomes 0.
std::size_t clamp_to_bytes(double bytes);

/// Formats `bytes` with a binary prefix, such as "64 MiB" or "139.8 GiB".
std::string format_size(std::size_t bytes);
/// Formats `value` with at least three significant digits and with thousands separators, such as
/// "5.12", "55.3" or "4,270".
std::string format_value(double value);

/// Parses a size in bytes, such as "64MiB", "64 mb", "64m" or "1.5G". All prefixes are binary.
std::size_t parse_size(std::string_view text);
/// Parses a list such as "4KiB..1MiB,64MiB" into sorted sizes without duplicates. A range expands
/// to its start, each doubling of its start, and its end.
std::vector<std::size_t> parse_sizes(std::string_view text);
/// Parses a duration such as "20s", "500ms", "10m" or "1h". The default unit is seconds.
double parse_seconds(std::string_view text);

/// Returns sizes that start at `min_bytes` and grow by `factor`. The last is always `max_bytes`.
std::vector<std::size_t> make_size_sweep(std::size_t min_bytes, std::size_t max_bytes,
                                         std::size_t factor);

}  // namespace linkmeter
