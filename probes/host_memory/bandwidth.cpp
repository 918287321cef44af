#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "measure/data_mismatch_error.hpp"
#include "measure/measurement_context.hpp"
#include "measure/sampling.hpp"
#include "measure/timeline.hpp"
#include "probes/host_memory/cache_hierarchy.hpp"
#include "probes/host_memory/memory_access.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// One core processes this many bytes in 1 to 3 ms.
constexpr std::size_t sample_bytes_per_core = 32 * MiB;
/// Other processes share the memory, and their traffic varies within milliseconds.
constexpr SamplingRule bandwidth_sampling_rule{.min_samples = 5,
                                               .max_samples = 60,
                                               .max_seconds = 0.06,
                                               .tolerance = 0.004,
                                               .uses_fastest_window = true};

constexpr std::size_t divide_rounding_up(std::size_t dividend, std::size_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

using RangeOperation = std::function<void(std::size_t offset, std::size_t bytes)>;

/// One thread per core, which together cycle through a memory region. The region is divided into
/// slices, and each slice into one segment of up to 32 MiB per thread. A sample processes one
/// slice, so it can be much shorter than a pass over the region, yet no cache line is reused before
/// all other lines have been accessed.
class StreamingThreads {
public:
    StreamingThreads(Cpu& cpu, const CpuSet& cores)
        : cpu_(&cpu), thread_team_(cpu.make_team(cores)), thread_count_(cores.ids.size()) {}

    [[nodiscard]] const ThreadTeam& get_thread_team() const { return *thread_team_; }
    [[nodiscard]] std::size_t count_slices(std::size_t region_bytes) const {
        return divide_rounding_up(region_bytes, thread_count_ * sample_bytes_per_core);
    }
    [[nodiscard]] std::size_t get_slice_offset(std::size_t region_bytes,
                                               std::size_t slice_index) const {
        return get_segment_offset(region_bytes, slice_index * thread_count_);
    }

    /// Applies `operation` to the slice for `iteration` and returns the rate in GB/s. A region of
    /// at most a quarter of the sample size is processed several times.
    double measure_slice_rate(std::size_t region_bytes, std::size_t iteration,
                              const RangeOperation& operation) {
        const std::size_t slice_index = iteration % count_slices(region_bytes);
        const std::size_t pass_count =
            std::max<std::size_t>(1, thread_count_ * sample_bytes_per_core / 2 / region_bytes);
        const std::size_t bytes = get_slice_offset(region_bytes, slice_index + 1) -
                                  get_slice_offset(region_bytes, slice_index);
        const double overall_rate = to_gigabytes_per_second(
            bytes * pass_count, process_slice(region_bytes, slice_index, pass_count, operation));
        // In a short sample, one late or slow core would understate the memory bandwidth. Count
        // only the interval in which all threads run, if it covers at least 40% of the sample.
        const auto rates = compute_concurrent_rates(thread_progress_);
        return rates.empty() || compute_overlap_fraction() < 0.4
                   ? overall_rate
                   : std::reduce(rates.begin(), rates.end());
    }

    void process_region(MeasurementContext& context, std::size_t region_bytes,
                        const RangeOperation& operation) {
        for (std::size_t slice_index = 0; slice_index < count_slices(region_bytes); ++slice_index) {
            process_slice(region_bytes, slice_index, 1, operation);
            context.send_heartbeat();
        }
    }

private:
    [[nodiscard]] std::size_t get_segment_offset(std::size_t region_bytes,
                                                 std::size_t segment_index) const {
        const std::size_t segment_count = count_slices(region_bytes) * thread_count_;
        return segment_index == segment_count ? region_bytes
                                              : region_bytes / cache_line_bytes * segment_index /
                                                    segment_count * cache_line_bytes;
    }

    [[nodiscard]] double compute_overlap_fraction() const {
        const auto [first_start_time, last_start_time] = std::ranges::minmax(
            thread_progress_ | std::views::transform([](const ProgressLog& progress) {
                return progress.front().first;
            }));
        const auto [first_end_time, last_end_time] = std::ranges::minmax(
            thread_progress_ | std::views::transform([](const ProgressLog& progress) {
                return progress.back().first;
            }));
        return (first_end_time - last_start_time) / (last_end_time - first_start_time);
    }

    double process_slice(std::size_t region_bytes, std::size_t slice_index, std::size_t pass_count,
                         const RangeOperation& operation) {
        constexpr std::size_t progress_interval_bytes = 2 * MiB;
        thread_progress_.assign(thread_count_, {});
        return thread_team_->run_on_all_threads([&](int thread_index) {
            const std::size_t segment_index = (slice_index * thread_count_) + thread_index;
            const std::size_t begin_offset = get_segment_offset(region_bytes, segment_index);
            const std::size_t end_offset = get_segment_offset(region_bytes, segment_index + 1);
            ProgressLog progress{{cpu_->get_time_seconds(), 0}};
            std::size_t processed_bytes = 0;
            for (std::size_t pass_index = 0; pass_index < pass_count; ++pass_index) {
                for (auto offset = begin_offset; offset < end_offset;
                     offset += progress_interval_bytes) {
                    const auto bytes = std::min(progress_interval_bytes, end_offset - offset);
                    operation(offset, bytes);
                    if (processed_bytes += bytes;
                        processed_bytes >= progress.size() * progress_interval_bytes) {
                        progress.emplace_back(cpu_->get_time_seconds(), processed_bytes);
                    }
                }
            }
            progress.emplace_back(cpu_->get_time_seconds(), processed_bytes);
            thread_progress_[thread_index] = std::move(progress);
        });
    }

    Cpu* cpu_;
    std::unique_ptr<ThreadTeam> thread_team_;
    std::vector<ProgressLog> thread_progress_;
    std::size_t thread_count_;
};

/// One case's working set and threads.
class BandwidthBenchmark {
public:
    BandwidthBenchmark(MeasurementContext& context, const MemoryAccess& access, Result& result)
        : context_(&context),
          data_(reserve_working_set(context, access, result)),
          bytes_(result.bytes),
          cache_bytes_(CacheHierarchy(context.get_machine(), access.cores).get_total_bytes()),
          timed_threads_(context.get_cpu(), access.cores),
          helper_threads_(context.get_cpu(), access.helper_cores) {}

    /// The timed read is also the verification.
    Estimate measure_read() {
        const auto initial_pattern = refill_buffer();
        return measure_operation(bytes_, make_verify_operation(0, initial_pattern));
    }

    Estimate measure_write(StoreMode store_mode) {
        refill_buffer();
        const auto written_pattern = context_->make_unique_pattern();
        const auto estimate =
            measure_operation(bytes_, make_fill_operation(written_pattern, store_mode));
        helper_threads_.process_region(*context_, processed_bytes_,
                                       make_verify_operation(0, written_pattern));
        return estimate;
    }

    /// Copies the lower half of the working set to the upper half.
    Estimate measure_copy(StoreMode store_mode) {
        const auto initial_pattern = refill_buffer();
        const std::size_t half_bytes = bytes_ / 2 / cache_line_bytes * cache_line_bytes;
        auto estimate = measure_operation(half_bytes, [&](std::size_t offset, std::size_t bytes) {
            context_->get_cpu().copy_bytes(data_ + half_bytes + offset, data_ + offset, bytes,
                                           store_mode);
        });
        helper_threads_.process_region(*context_, processed_bytes_,
                                       make_verify_operation(half_bytes, initial_pattern));
        estimate.median *= 2;
        return estimate;
    }

    std::string describe_placement(const NumaNode& numa_node) {
        return describe_access_placement(*context_, data_, bytes_, numa_node,
                                         timed_threads_.get_thread_team());
    }

private:
    /// Writes a new pattern with streaming stores, which also evict stale lines from other cores'
    /// caches.
    DataPattern refill_buffer() {
        const auto pattern = context_->make_unique_pattern();
        helper_threads_.process_region(*context_, bytes_,
                                       make_fill_operation(pattern, StoreMode::streaming));
        return pattern;
    }

    Estimate measure_operation(std::size_t region_bytes, const RangeOperation& operation) {
        // Cached stores cause no write-backs until the caches are full of this operation's lines,
        // so first process `cache_bytes_` without recording a sample.
        const std::size_t slice_count = timed_threads_.count_slices(region_bytes);
        const std::size_t warmup_slice_count =
            std::min(slice_count, divide_rounding_up(cache_bytes_ * slice_count, bytes_));
        std::size_t iteration = 0;
        while (iteration < warmup_slice_count) {
            timed_threads_.measure_slice_rate(region_bytes, iteration++, operation);
            context_->send_heartbeat();
        }
        const auto estimate = collect_samples(*context_, bandwidth_sampling_rule, [&] {
            return timed_threads_.measure_slice_rate(region_bytes, iteration++, operation);
        });
        processed_bytes_ =
            timed_threads_.get_slice_offset(region_bytes, std::min(iteration, slice_count));
        return estimate;
    }

    RangeOperation make_fill_operation(DataPattern pattern, StoreMode store_mode) {
        return [this, pattern, store_mode](std::size_t offset, std::size_t bytes) {
            context_->get_cpu().fill_block({data_ + offset, bytes}, pattern.advance_by(offset),
                                           store_mode);
        };
    }

    RangeOperation make_verify_operation(std::size_t base_offset, DataPattern pattern) {
        return [this, base_offset, pattern](std::size_t offset, std::size_t bytes) {
            const MemoryBlock block{data_ + base_offset + offset, bytes};
            if (const auto mismatch_offset =
                    context_->get_cpu().verify_block(block, pattern.advance_by(offset))) {
                throw DataMismatchError(fmt::format("data mismatch at offset {} of the working set",
                                                    base_offset + offset + *mismatch_offset));
            }
        };
    }

    MeasurementContext* context_;
    std::byte* data_;
    std::size_t bytes_;
    std::size_t cache_bytes_;
    StreamingThreads timed_threads_;
    StreamingThreads helper_threads_;
    /// The length of the region's prefix that the last `measure_operation` call processed.
    std::size_t processed_bytes_ = 0;
};

Estimate measure_best_bandwidth(BandwidthBenchmark& benchmark, Metric metric) {
    if (metric == Metric::read) {
        return benchmark.measure_read();
    }
    // The faster store type depends on the CPU, the working set size and the core count.
    const auto measure_with_stores = [&](StoreMode store_mode) {
        return metric == Metric::write ? benchmark.measure_write(store_mode)
                                       : benchmark.measure_copy(store_mode);
    };
    return std::ranges::max(
        {measure_with_stores(StoreMode::streaming), measure_with_stores(StoreMode::cached)}, {},
        &Estimate::median);
}

}  // namespace

Case make_host_bandwidth_case(const Machine& machine, const MemoryAccess& access, Metric metric) {
    auto planned_result = make_access_result(access, metric, Unit::gigabytes_per_second);
    planned_result.variant =
        CacheHierarchy(machine, access.cores).classify_working_set(access.min_bytes);
    if (metric != Metric::read) {
        planned_result.source =
            metric == Metric::write ? access.executor_numa_node_id : access.memory_numa_node.id;
        planned_result.destination = access.memory_numa_node.id;
    }
    if (access.bytes < 2 * cache_line_bytes * access.cores.ids.size()) {
        return make_skipped_case(
            planned_result, {ReasonCode::other,
                             fmt::format("working set of {} is smaller than 2 cache lines per core",
                                         format_size(access.bytes))});
    }
    return {.results = {planned_result},
            .measure_results = [access, metric](MeasurementContext& context, auto& results) {
                auto& result = results.front();
                BandwidthBenchmark benchmark(context, access, result);
                record_estimate(result, measure_best_bandwidth(benchmark, metric));
                result.is_verified = true;
                result.page_placement = benchmark.describe_placement(access.memory_numa_node);
            }};
}

}  // namespace linkmeter
