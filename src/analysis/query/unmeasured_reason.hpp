#pragma once

#include <algorithm>
#include <string>

#include "model/run.hpp"

namespace linkmeter {

/// Returns ": " followed by the reason why `run` measured nothing, or an empty string if `run` has
/// no results. The reason is that of the first planned case. Without a planned case, it is that of
/// the first placeholder result, which records that a GPU was unavailable.
inline std::string format_unmeasured_reason(const Run& run) {
    if (run.results.empty()) {
        return "";
    }
    const auto planned_result = std::ranges::find_if(
        run.results, [](const Result& result) { return result.metric != Metric::none; });
    return ": " + (planned_result != run.results.end() ? *planned_result : run.results.front())
                      .reason.message;
}

}  // namespace linkmeter
