#include "model/cpu_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {
// Linux allows 8,192 CPUs. max_cpu_id keeps an invalid range from exhausting memory.
constexpr int max_cpu_id = 65535;
}  // namespace

bool CpuSet::contains(int cpu) const {
    return std::ranges::binary_search(ids, cpu);
}

CpuSet CpuSet::take_first(int count) const {
    return {{ids.begin(), ids.begin() + std::min(count, size())}};
}

std::string to_string(const CpuSet& cpus) {
    std::vector<std::string> ranges;
    for (auto range_start = cpus.ids.begin(); range_start != cpus.ids.end();) {
        auto range_end = range_start;
        while (range_end + 1 != cpus.ids.end() && range_end[1] == *range_end + 1) {
            ++range_end;
        }
        ranges.push_back(range_end == range_start ? std::to_string(*range_start)
                                                  : fmt::format("{}-{}", *range_start, *range_end));
        range_start = range_end + 1;
    }
    return join_strings(ranges, ",");
}

CpuSet parse_cpu_set(std::string_view text) {
    std::vector<std::pair<int, int>> ranges;
    for (const auto& range : split_string(text, ",")) {
        const auto dash_index = range.find('-');
        const auto range_start = parse_number<int>(range.substr(0, dash_index));
        const auto range_end = dash_index == std::string::npos
                                   ? range_start
                                   : parse_number<int>(range.substr(dash_index + 1));
        if (!range_start || !range_end || *range_start > *range_end || *range_end > max_cpu_id) {
            throw InputError(fmt::format(
                "'{}' is not a CPU list such as 0-3,8 (maximum CPU id: {})", text, max_cpu_id));
        }
        ranges.emplace_back(*range_start, *range_end);
    }
    std::ranges::sort(ranges);
    CpuSet cpus;
    for (const auto& [range_start, range_end] : ranges) {
        const int next_cpu = cpus.ids.empty() ? 0 : cpus.ids.back() + 1;
        for (int cpu = std::max(range_start, next_cpu); cpu <= range_end; ++cpu) {
            cpus.ids.push_back(cpu);
        }
    }
    return cpus;
}

}  // namespace linkmeter
