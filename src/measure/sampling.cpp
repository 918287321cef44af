#include "measure/sampling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "measure/measurement_context.hpp"
#include "util/statistics.hpp"

namespace linkmeter {
namespace {

constexpr int min_sample_count_at_timeout = 3;

/// The samples that the estimate is computed from: all of them, or with `uses_fastest_window` the
/// `min_samples` consecutive samples that have the highest lower quartile.
std::vector<double> select_samples(const std::vector<double>& samples, const SamplingRule& rule) {
    if (!rule.uses_fastest_window || std::ssize(samples) <= rule.min_samples) {
        return samples;
    }
    std::vector<double> best_window;
    double best_lower_quartile = 0;
    for (auto window_start = samples.begin(); samples.end() - window_start >= rule.min_samples;
         ++window_start) {
        std::vector window(window_start, window_start + rule.min_samples);
        if (const double lower_quartile = compute_quantile(window, 0.25);
            lower_quartile >= best_lower_quartile) {
            best_window = std::move(window);
            best_lower_quartile = lower_quartile;
        }
    }
    return best_window;
}

/// Whether the median's confidence interval, from order statistics, is within `tolerance`.
bool has_stable_median(const std::vector<double>& samples, double tolerance) {
    // The standard deviation of the median's rank is sqrt(n) / 2; the margin is 1.5 times that.
    const double quantile_margin =
        std::min(0.5, 0.75 / std::sqrt(static_cast<double>(samples.size())));
    return compute_quantile(samples, 0.5 + quantile_margin) -
               compute_quantile(samples, 0.5 - quantile_margin) <=
           2 * tolerance * compute_median(samples);
}

bool has_converged(const std::vector<double>& samples, const SamplingRule& rule) {
    const auto selected_samples = select_samples(samples, rule);
    return std::ssize(samples) >= rule.min_samples &&
           has_stable_median(selected_samples, rule.tolerance) &&
           (!rule.uses_fastest_window ||
            compute_median(selected_samples) >= (1 - rule.tolerance) * std::ranges::max(samples));
}

Estimate compute_estimate(const std::vector<double>& samples, const SamplingRule& rule) {
    auto inliers = select_samples(samples, rule);
    const double median_value = compute_median(inliers);
    // Periodic GPU stalls of a few microseconds make the samples bimodal. The plain median would
    // alternate between the two modes from run to run, so average the samples within 1% of it.
    std::erase_if(inliers, [&](double value) {
        return std::abs(value - median_value) > 0.01 * median_value;
    });
    inliers.push_back(median_value);
    return {
        .median = std::reduce(inliers.begin(), inliers.end()) / static_cast<double>(inliers.size()),
        .spread = (compute_quantile(samples, 0.75) - compute_quantile(samples, 0.25)) /
                  compute_median(samples),
        .sample_count = static_cast<int>(samples.size())};
}

/// Rounds to `digit_count` significant digits. Further digits are noise and would double the size
/// of a run file.
double round_to_digits(double value, int digit_count) {
    return std::stod(fmt::format("{:.{}g}", value, digit_count));
}

}  // namespace

std::vector<Estimate> collect_sample_series(
    MeasurementContext& context, const SamplingRule& rule,
    const std::function<std::vector<double>()>& take_sample) {
    const double start_time = context.get_time_seconds();
    std::vector<std::vector<double>> series;
    const auto is_series_converged = [&](const auto& samples) {
        return has_converged(samples, rule);
    };
    for (int sample_count = 1;; ++sample_count) {
        auto values = take_sample();
        while (values.empty()) {
            values = take_sample();
        }
        context.send_heartbeat();
        series.resize(values.size());
        for (std::size_t i = 0; i < values.size(); ++i) {
            if (!std::isfinite(values[i]) || values[i] <= 0) {
                throw std::runtime_error(fmt::format(
                    "invalid sample value {}, expected a positive finite number", values[i]));
            }
            series[i].push_back(values[i]);
        }
        if (sample_count >= rule.max_samples ||
            (sample_count >= min_sample_count_at_timeout &&
             context.get_time_seconds() - start_time >= rule.max_seconds) ||
            std::ranges::all_of(series, is_series_converged)) {
            break;
        }
    }
    std::vector<Estimate> estimates(series.size());
    std::ranges::transform(series, estimates.begin(),
                           [&](const auto& samples) { return compute_estimate(samples, rule); });
    return estimates;
}

Estimate collect_samples(MeasurementContext& context, const SamplingRule& rule,
                         const std::function<double()>& take_sample) {
    return collect_sample_series(context, rule, [&] { return std::vector{take_sample()}; }).front();
}

void record_estimate(Result& result, const Estimate& estimate) {
    result.status = Status::measured;
    result.reason = {};
    result.value = round_to_digits(estimate.median, 5);
    result.spread = round_to_digits(estimate.spread, 2);
    result.sample_count = estimate.sample_count;
}

}  // namespace linkmeter
