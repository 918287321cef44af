#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Slurm hostlist expressions: "node[001-500,512],login1".

namespace linkmeter {

inline constexpr std::size_t max_host_count = 100'000;
inline constexpr std::size_t max_host_name_length = 253;

/// Returns the host names in `text` in input order, without duplicates. Commas or white space
/// separate expressions, and an expression may have several brackets: "rack[1-4]n[01-16]". Throws
/// InputError on a syntax error, or if max_host_count or max_host_name_length is exceeded.
std::vector<std::string> expand_hosts(std::string_view text);

/// Formats `hosts` for display, as a sorted hostlist without duplicates. Names for which
/// is_safe_host_name returns false are appended in quotes.
std::string format_hosts(std::vector<std::string> hosts);

/// Formats `hosts` as an argument for a shell or scontrol. Unlike format_hosts, it omits names for
/// which is_safe_host_name returns false.
std::string format_slurm_hostlist(std::vector<std::string> hosts);

/// Whether both a shell and Slurm interpret `host` as exactly this one host name.
bool is_safe_host_name(std::string_view host);

/// Compares host names in natural order, in which node9 sorts before node10.
bool is_host_ordered_before(std::string_view a, std::string_view b);

}  // namespace linkmeter
