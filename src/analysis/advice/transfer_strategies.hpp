#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace linkmeter {

/// The fastest transfer strategy from `from_bytes` up to the start of the next range.
struct SizeRange {
    std::size_t from_bytes = 0;
    std::string strategy;  ///< pageable, staged, pinned, zero_copy, demand or prefetch
    /// The environment variable assignment that `strategy` needs, if any.
    std::string runtime_setting;
};

struct StrategyAdvice {
    std::string gpu_id;
    /// True if the time includes allocation, pinning and release; false if buffers are reused.
    bool uses_new_buffers = false;
    /// The number of times that the kernel reads the data.
    int reuse_count = 1;
    std::vector<SizeRange> size_ranges;
    /// The range of measured sizes. Advice for other sizes is extrapolated.
    std::size_t min_measured_bytes = 0;
    std::size_t max_measured_bytes = 0;
};

/// Returns the fastest strategies for each GPU and each of `reuse_counts` (1, 2, 8 and 64 if
/// empty). The total times in `run` are interpolated linearly in size and in reuse count.
std::vector<StrategyAdvice> compute_strategy_advice(const Run& run,
                                                    std::vector<int> reuse_counts = {});

}  // namespace linkmeter
