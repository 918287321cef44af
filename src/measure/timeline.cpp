#include "measure/timeline.hpp"

#include <algorithm>
#include <cmath>

namespace linkmeter {
namespace {

double interpolate_bytes(const ProgressLog& progress, double time) {
    const auto next_point =
        std::ranges::lower_bound(progress, time, {}, &ProgressLog::value_type::first);
    if (next_point == progress.begin()) {
        return 0;
    }
    const auto previous_point = next_point - 1;
    return std::lerp(previous_point->second, next_point->second,
                     (time - previous_point->first) / (next_point->first - previous_point->first));
}

}  // namespace

TimeWindow compute_common_window(const std::vector<Timeline>& timelines) {
    return {
        .start_time = std::ranges::min_element(timelines, {}, &Timeline::start_time)->start_time,
        .end_time = std::ranges::max_element(timelines, {}, &Timeline::end_time)->end_time};
}

double compute_rate_in_window(const Timeline& timeline, TimeWindow window) {
    double bytes = timeline.timed_bytes;
    if (timeline.start_time > window.start_time) {
        bytes +=
            timeline.warmup_bytes * (timeline.start_time - window.start_time) / timeline.start_time;
    }
    const double timed_rate = timeline.timed_bytes / (timeline.end_time - timeline.start_time);
    double tail_start_time = timeline.end_time;
    for (const double tail_end_time : timeline.tail_end_times) {
        if (tail_start_time >= window.end_time) {
            break;
        }
        // Count only the bytes of this tail copy that fall inside the window. Another stream may
        // have delayed the copy, so assume that it ran as late as possible, at `timed_rate` or
        // faster.
        const double rate =
            std::max(timed_rate, timeline.tail_bytes / (tail_end_time - tail_start_time));
        const double bytes_outside_window =
            tail_end_time > window.end_time ? rate * (tail_end_time - window.end_time) : 0;
        bytes += std::max(0.0, timeline.tail_bytes - bytes_outside_window);
        tail_start_time = tail_end_time;
    }
    return bytes / (window.end_time - window.start_time) / 1e9;
}

int compute_required_tail_count(const Timeline& timeline, TimeWindow window) {
    const auto tail_count = static_cast<double>(timeline.tail_end_times.size());
    if (timeline.get_last_copy_end_time() >= window.end_time) {
        return static_cast<int>(tail_count);
    }
    // Add 25%: the slowest stream takes even longer once this stream overlaps it completely.
    constexpr double safety_factor = 1.25;
    const double covered_fraction = (timeline.get_last_copy_end_time() - timeline.end_time) /
                                    (window.end_time - timeline.end_time);
    return static_cast<int>(
        std::min(std::ceil(safety_factor * tail_count / covered_fraction), 1e6));
}

bool was_serialized(const Timeline& timeline, const std::vector<Timeline>& timelines) {
    const double expected_warmup_seconds =
        (timeline.end_time - timeline.start_time) * timeline.warmup_bytes / timeline.timed_bytes;
    return timeline.start_time > 30e-6 + (4 * expected_warmup_seconds) &&
           std::ranges::any_of(timelines, [&](const Timeline& other) {
               return other.end_time <= timeline.start_time;
           });
}

std::vector<double> compute_concurrent_rates(const std::vector<ProgressLog>& thread_progress) {
    TimeWindow window{thread_progress.front().front().first, thread_progress.front().back().first};
    for (const auto& progress : thread_progress) {
        window = {std::max(window.start_time, progress.front().first),
                  std::min(window.end_time, progress.back().first)};
    }
    std::vector<double> rates(window.end_time > window.start_time ? thread_progress.size() : 0);
    for (std::size_t i = 0; i < rates.size(); ++i) {
        rates[i] = (interpolate_bytes(thread_progress[i], window.end_time) -
                    interpolate_bytes(thread_progress[i], window.start_time)) /
                   (window.end_time - window.start_time) / 1e9;
    }
    return rates;
}

}  // namespace linkmeter
