#include "analysis/advice/transfer_strategies.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>

#include "analysis/query/selection.hpp"
#include "util/statistics.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using PiecewiseLinearCurve = std::map<double, double>;

/// Interpolates linearly. `x` must not exceed the last point.
double interpolate_curve(const PiecewiseLinearCurve& curve, double x) {
    const auto upper_point = curve.lower_bound(x);
    if (upper_point == curve.begin()) {
        return upper_point->second;
    }
    const auto lower_point = std::prev(upper_point);
    return std::lerp(lower_point->second, upper_point->second,
                     (x - lower_point->first) / (upper_point->first - lower_point->first));
}

struct StrategySizeModel {
    const Result* representative_result;
    PiecewiseLinearCurve time_by_size;

    /// Above the largest measured size, the time is extrapolated in proportion to `bytes`, because
    /// fixed costs are negligible there.
    [[nodiscard]] double predict_time(double bytes) const {
        const auto [max_bytes, measured_time] = *time_by_size.rbegin();
        return bytes > max_bytes ? measured_time * bytes / max_bytes
                                 : interpolate_curve(time_by_size, bytes);
    }
};

/// The total time of one strategy at one buffer size, as a function of the reuse count (how often
/// the kernel reads the data). Above the measured counts, each read adds `time_per_read`.
struct StrategyReuseModel {
    const Result* representative_result;
    PiecewiseLinearCurve time_by_reuse;
    double time_per_read = 0;

    [[nodiscard]] double predict_time(double reuse_count) const {
        const auto [max_reuse_count, measured_time] = *time_by_reuse.rbegin();
        return reuse_count > max_reuse_count
                   ? measured_time + ((reuse_count - max_reuse_count) * time_per_read)
                   : interpolate_curve(time_by_reuse, reuse_count);
    }
};

/// Identifies a strategy by the variant and the runtime setting of its results.
using StrategyKey = std::pair<std::string, std::string>;

StrategyKey get_strategy_key(const Result& result) {
    return {result.variant, result.runtime_setting};
}

StrategyReuseModel fit_reuse_model(const ResultSelection& results) {
    StrategyReuseModel model{results.front()};
    for (const auto* result : results) {
        model.time_by_reuse[result->reuse_count] = *result->value;
    }
    if (model.time_by_reuse.size() > 1) {
        const auto last_point = model.time_by_reuse.extract(std::prev(model.time_by_reuse.end()));
        const auto [previous_reuse_count, measured_time] = *model.time_by_reuse.rbegin();
        model.time_per_read = std::max(0.0, last_point.mapped() - measured_time) /
                              (last_point.key() - previous_reuse_count);
    }
    return model;
}

/// Returns one model per strategy in `size_results`. A strategy that was measured at a single reuse
/// count cannot be extrapolated, so it is omitted unless that count equals `reuse_count`.
std::vector<StrategyReuseModel> fit_reuse_models(const ResultSelection& size_results,
                                                 int reuse_count) {
    std::vector<StrategyReuseModel> models;
    std::vector<double> slopes;
    for (const auto& strategy_results : group_results(size_results, get_strategy_key)) {
        const auto [min_reuse_result, max_reuse_result] =
            std::ranges::minmax(strategy_results, {}, &Result::reuse_count);
        if (min_reuse_result->reuse_count != max_reuse_result->reuse_count) {
            slopes.push_back(models.emplace_back(fit_reuse_model(strategy_results)).time_per_read);
        } else if (max_reuse_result->reuse_count == reuse_count) {
            models.push_back(fit_reuse_model(strategy_results));
        }
    }
    if (slopes.empty()) {
        return models;
    }
    // Once data is resident on the GPU, a read takes the same time under every strategy. Strategies
    // whose slope (`time_per_read`) is at most 25% above the lower quartile therefore all get the
    // median of those slopes. Otherwise noise would decide the advice at high reuse counts.
    const double max_resident_slope = 1.25 * compute_quantile(slopes, 0.25);
    std::erase_if(slopes, [&](double slope) { return slope > max_resident_slope; });
    for (auto& model : models) {
        model.time_per_read = model.time_per_read <= max_resident_slope ? compute_median(slopes)
                                                                        : model.time_per_read;
    }
    return models;
}

std::vector<StrategySizeModel> fit_size_models(const ResultSelection& results, int reuse_count) {
    std::map<StrategyKey, StrategySizeModel> models_by_strategy;
    for (const auto& size_results :
         group_results(results, [](const Result& result) { return result.bytes; })) {
        for (const auto& model : fit_reuse_models(size_results, reuse_count)) {
            const auto entry = models_by_strategy
                                   .try_emplace(get_strategy_key(*model.representative_result),
                                                StrategySizeModel{model.representative_result})
                                   .first;
            entry->second.time_by_size[static_cast<double>(model.representative_result->bytes)] =
                model.predict_time(reuse_count);
        }
    }
    const auto size_models = models_by_strategy | std::views::values;
    return {size_models.begin(), size_models.end()};
}

/// Returns the factor by which a strategy must be faster than the others to be recommended.
double get_noise_penalty(const Result& representative_result) {
    // With reused buffers, a staged copy is a pinned copy plus extra work, so it measures faster
    // than a pinned copy only through timing noise.
    if (representative_result.variant == variants::staged &&
        representative_result.traffic_pattern == TrafficPattern::kept_buffers) {
        return 1.15;
    }
    // Pageable copies have the highest run-to-run variance.
    return representative_result.variant == variants::pageable ? 1.05 : 1;
}

std::vector<SizeRange> find_size_ranges(const std::vector<StrategySizeModel>& candidates,
                                        std::size_t min_bytes, std::size_t max_bytes) {
    // Switch strategies only if the speedup exceeds measurement noise.
    constexpr double min_speedup = 1.04;
    constexpr double size_step_factor = 1.189207115;  // four steps per doubling
    std::vector<SizeRange> size_ranges;
    const StrategySizeModel* current_strategy = nullptr;
    const auto step_count =
        static_cast<int>(std::log(static_cast<double>(max_bytes) / static_cast<double>(min_bytes)) /
                         std::log(size_step_factor));
    for (int step_index = 0; step_index <= step_count; ++step_index) {
        const double bytes =
            static_cast<double>(min_bytes) * std::pow(size_step_factor, step_index);
        const auto get_penalized_time = [&](const StrategySizeModel& candidate) {
            return candidate.predict_time(bytes) *
                   get_noise_penalty(*candidate.representative_result);
        };
        const auto& fastest_strategy =
            *std::ranges::min_element(candidates, {}, get_penalized_time);
        if (current_strategy == nullptr || get_penalized_time(*current_strategy) >
                                               min_speedup * get_penalized_time(fastest_strategy)) {
            // The crossover size is accurate only to one step, so round it to a quarter of the next
            // lower power of two.
            const double rounding_bytes = std::exp2(std::floor(std::log2(bytes))) / 4;
            const auto start_bytes =
                clamp_to_bytes(std::round(bytes / rounding_bytes) * rounding_bytes);
            size_ranges.push_back({current_strategy == nullptr ? 0 : start_bytes,
                                   fastest_strategy.representative_result->variant,
                                   fastest_strategy.representative_result->runtime_setting});
            current_strategy = &fastest_strategy;
        }
    }
    return size_ranges;
}

std::optional<StrategyAdvice> compute_advice_for_reuse(const ResultSelection& results,
                                                       int reuse_count) {
    auto candidates = fit_size_models(results, reuse_count);
    const auto [smallest_result, largest_result] = std::ranges::minmax(results, {}, &Result::bytes);
    // Drop a strategy that was measured at one size only, because its time would appear not to grow
    // with the size. Keep it if the run measured no other size at all.
    std::erase_if(candidates,
                  [&, has_single_size = smallest_result->bytes ==
                                        largest_result->bytes](const StrategySizeModel& candidate) {
                      return !has_single_size && candidate.time_by_size.size() < 2;
                  });
    if (candidates.size() < 2) {
        return std::nullopt;
    }
    const auto max_advised_bytes = smallest_result->bytes == largest_result->bytes
                                       ? largest_result->bytes
                                       : 16 * largest_result->bytes;
    return StrategyAdvice{
        .gpu_id = results.front()->destination,
        .uses_new_buffers = results.front()->traffic_pattern == TrafficPattern::new_buffers,
        .reuse_count = reuse_count,
        .size_ranges = find_size_ranges(candidates, smallest_result->bytes, max_advised_bytes),
        .min_measured_bytes = smallest_result->bytes,
        .max_measured_bytes = largest_result->bytes};
}

}  // namespace

std::vector<StrategyAdvice> compute_strategy_advice(const Run& run, std::vector<int> reuse_counts) {
    const auto total_time_results =
        filter_results(filter_measured(select_probe_results(run, ProbeId::unified_memory)),
                       [](const Result& result) {
                           return result.metric == Metric::total_time && result.bytes > 0 &&
                                  result.bytes <= 1024 * GiB;
                       });
    if (reuse_counts.empty()) {
        reuse_counts = {1, 2, 8, 64};
    }
    std::vector<StrategyAdvice> advice;
    for (const auto& results : group_results(total_time_results, [](const Result& result) {
             return std::pair(result.destination, result.traffic_pattern);
         })) {
        for (const int reuse_count : reuse_counts) {
            if (auto entry = compute_advice_for_reuse(results, reuse_count)) {
                advice.push_back(std::move(*entry));
            }
        }
    }
    return advice;
}

}  // namespace linkmeter
