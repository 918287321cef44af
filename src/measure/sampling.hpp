#pragma once

#include <functional>
#include <vector>

#include "model/result.hpp"

namespace linkmeter {

class MeasurementContext;

struct SamplingRule {
    int min_samples = 7;
    int max_samples = 41;
    /// Sampling stops after this time even if the median has not converged, but not before three
    /// samples have been taken.
    double max_seconds = 0.06;
    /// The required relative precision of the median.
    double tolerance = 0.005;
    /// For rates that interference can only lower. The estimate uses the fastest window of
    /// `min_samples` consecutive samples, and sampling continues until that window's median is
    /// within `tolerance` of the fastest sample.
    bool uses_fastest_window = false;
};

struct Estimate {
    /// The mean of the samples within 1% of the median.
    double median = 0;
    double spread = 0;  ///< interquartile range divided by the median
    int sample_count = 0;
};

/// Calls `take_sample`, which returns one value per series, until the median of every series has
/// converged or a limit of `rule` is reached. If `take_sample` returns an empty vector, it is
/// called again. Throws if a value is not positive and finite.
std::vector<Estimate> collect_sample_series(
    MeasurementContext& context, const SamplingRule& rule,
    const std::function<std::vector<double>()>& take_sample);
Estimate collect_samples(MeasurementContext& context, const SamplingRule& rule,
                         const std::function<double()>& take_sample);

/// Stores the estimate in `result` and sets its status to measured.
void record_estimate(Result& result, const Estimate& estimate);

}  // namespace linkmeter
