#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/advice/transfer_strategies.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

using GpuChartBuilder = std::function<std::vector<Figure>(const std::string&)>;

/// Adds the fastest data transfer strategy by size and reuse count, one section per GPU.
void add_strategy_sections(Document& document, const std::vector<StrategyAdvice>& advice,
                           const GpuChartBuilder& build_charts = {});

}  // namespace linkmeter
