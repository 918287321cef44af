#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "model/run.hpp"

// Labels that several reports share.

namespace linkmeter {

/// Replaces underscores with spaces: "copy_engine" becomes "copy engine".
std::string format_identifier(std::string identifier);
template <class Enum>
std::string format_identifier(const OpenEnum<Enum>& value) {
    return format_identifier(get_name(value));
}

/// Returns the name of `result.method`, such as "kernel". "copy_engine" is shortened to "engine",
/// so that wide tables fit in 100 columns.
std::string get_method_label(const Result& result);
/// Returns "H2D" or "D2H" for a transfer between the host and a GPU.
std::string get_direction_label(const Result& result);

/// A transfer set is the transfers of one --transfer option, which run concurrently.
/// Returns the number of the set that `result` belongs to, which distinguishes the results of a
/// transfer that occurs in several sets. Returns 0 for a transfer that ran alone, and for other
/// probes, whose `concurrency_group` is not stable between runs.
int get_transfer_set_number(const Result& result);

/// Returns " (simulated)" or an empty string.
const char* get_simulated_suffix(bool is_simulated);
/// Returns the host name for use as a title, such as "node17" or "node17 (simulated)".
std::string format_node_title(const Run& run);

/// Returns a key that sorts "gpu2" before "gpu10". The key must not outlive `component_id`.
inline std::pair<std::size_t, std::string_view> make_id_sort_key(std::string_view component_id) {
    return {component_id.size(), component_id};
}

}  // namespace linkmeter
