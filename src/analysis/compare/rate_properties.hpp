#pragma once

#include <vector>

#include "analysis/compare/node_property.hpp"
#include "analysis/compare/rate_classifier.hpp"

namespace linkmeter {

/// Aggregates the results of `run` into one property per quantity. Copies that are so small that
/// their bandwidth depends on the size get one property per size.
std::vector<NodeProperty> build_rate_properties(const Run& run, const RateClassifier& classifier);

}  // namespace linkmeter
