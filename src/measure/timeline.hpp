#pragma once

#include <utility>
#include <vector>

namespace linkmeter {

/// The timestamps of one stream, in seconds since the gate opened. A stream runs a short warm-up
/// copy, the timed copies (from `start_time` to `end_time`), and then tail copies, which keep its
/// link loaded until slower streams finish.
struct Timeline {
    double warmup_bytes = 0;
    double timed_bytes = 0;
    double tail_bytes = 0;  ///< per tail copy
    double start_time = 0;
    double end_time = 0;
    std::vector<double> tail_end_times;

    [[nodiscard]] double get_last_copy_end_time() const {
        return tail_end_times.empty() ? end_time : tail_end_times.back();
    }
};

/// The interval from the earliest start to the latest end of the timed copies of several streams.
struct TimeWindow {
    double start_time = 0;
    double end_time = 0;
};

TimeWindow compute_common_window(const std::vector<Timeline>& timelines);

/// The rate in GB/s of a stream that was busy throughout `window`. All streams use the same window,
/// so their rates sum to the hardware throughput even if the streams were serialized.
double compute_rate_in_window(const Timeline& timeline, TimeWindow window);

/// The number of tail copies that keeps the stream busy until the end of `window`.
int compute_required_tail_count(const Timeline& timeline, TimeWindow window);

/// Whether the stream of `timeline` waited for another stream: its timed copies started after those
/// of another stream had ended, and its warm-up copy took over four times as long (plus 30 µs) as
/// its own rate predicts.
bool was_serialized(const Timeline& timeline, const std::vector<Timeline>& timelines);

/// A host thread's progress as (time, cumulative bytes) pairs, beginning with its start time.
using ProgressLog = std::vector<std::pair<double, double>>;

/// Each thread's rate in GB/s while all threads were running; empty if they did not overlap.
std::vector<double> compute_concurrent_rates(const std::vector<ProgressLog>& thread_progress);

}  // namespace linkmeter
