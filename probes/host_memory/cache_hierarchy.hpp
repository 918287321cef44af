#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

/// The data caches available to a set of cores.
class CacheHierarchy {
public:
    CacheHierarchy(const Machine& machine, const CpuSet& cores);

    /// The sum over all levels, because a level may be exclusive of the inner levels.
    [[nodiscard]] std::size_t get_total_bytes() const;
    /// The smallest working set that measures memory rather than cache.
    [[nodiscard]] std::size_t get_min_uncached_bytes() const;
    /// The level that serves a working set: "L1", "L2", ..., "mixed" or "memory".
    [[nodiscard]] std::string classify_working_set(std::size_t working_set_bytes) const;
    /// For each level, a working set size that fits in it but not in the next inner level.
    [[nodiscard]] std::vector<std::size_t> list_working_set_sizes() const;

private:
    /// Innermost first. `bytes` is the sum over the cache instances that the cores use.
    std::vector<Cache> levels_;
};

}  // namespace linkmeter
