#pragma once

#include <string>

#include "reports/document/figure.hpp"

namespace linkmeter {

/// Each overload returns an <svg> element with a transparent background.
std::string to_svg(const LineChart& chart);
std::string to_svg(const Histogram& histogram);
std::string to_svg(const BarChart& chart);
std::string to_svg(const HeatMap& heat_map);

}  // namespace linkmeter
