#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linkmeter {

/// Operating system ids of hardware threads, in ascending order.
struct CpuSet {
    std::vector<int> ids;

    [[nodiscard]] bool empty() const { return ids.empty(); }
    [[nodiscard]] int size() const { return static_cast<int>(ids.size()); }
    [[nodiscard]] bool contains(int cpu) const;
    /// Returns the `count` lowest ids, or all ids if there are fewer than `count`.
    [[nodiscard]] CpuSet take_first(int count) const;
    bool operator==(const CpuSet&) const = default;
};

/// Formats `cpus` in Linux's CPU list format, such as "0-3,8", which parse_cpu_set reads.
std::string to_string(const CpuSet& cpus);
CpuSet parse_cpu_set(std::string_view text);

}  // namespace linkmeter
