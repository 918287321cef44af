#include "reports/advice/strategy_sections.hpp"

#include <fmt/format.h>

#include "reports/document/labels.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Lists the fastest strategy of each size range, as in "zero copy; from 256 KiB pinned".
std::string format_best_strategies(const std::vector<SizeRange>& size_ranges) {
    std::vector<std::string> descriptions;
    descriptions.reserve(size_ranges.size());
    for (const auto& [min_bytes, strategy, runtime_setting] : size_ranges) {
        descriptions.push_back((min_bytes == 0 ? "" : "from " + format_size(min_bytes) + " ") +
                               format_identifier(strategy) +
                               (runtime_setting.empty() ? "" : " with " + runtime_setting));
    }
    return join_strings(descriptions, "; ");
}

}  // namespace

void add_strategy_sections(Document& document, const std::vector<StrategyAdvice>& advice,
                           const GpuChartBuilder& build_charts) {
    for (std::size_t i = 0; i < advice.size(); ++i) {
        const auto& entry = advice[i];
        if (i == 0 || advice[i - 1].gpu_id != entry.gpu_id) {
            document.push_back(
                {"Data transfer strategy for " + entry.gpu_id,
                 "by total time from CPU write to last kernel read",
                 {.columns = {{"buffers", Align::left},
                              {"reads"},
                              {"fastest strategy", Align::left}}},
                 {{fmt::format("Times for new buffers include allocation, pinning and release. "
                               "Measured from {} to {}.",
                               format_size(entry.min_measured_bytes),
                               format_size(entry.max_measured_bytes)),
                   TextStyle::faint}},
                 build_charts ? build_charts(entry.gpu_id) : std::vector<Figure>{}});
        }
        document.back().table.rows.push_back({entry.uses_new_buffers ? "new" : "reused",
                                              std::to_string(entry.reuse_count),
                                              format_best_strategies(entry.size_ranges)});
    }
}

}  // namespace linkmeter
