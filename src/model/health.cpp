#include "model/health.hpp"

namespace linkmeter {

ErrorCounts compute_count_increases(const ErrorCounts& earlier_counts,
                                    const ErrorCounts& later_counts) {
    ErrorCounts increases;
    for (const auto& [counter, count] : later_counts) {
        const auto earlier_entry = earlier_counts.find(counter);
        if (earlier_entry != earlier_counts.end() && count != earlier_entry->second && count > 0) {
            increases[counter] =
                count > earlier_entry->second ? count - earlier_entry->second : count;
        }
    }
    return increases;
}

}  // namespace linkmeter
