#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "measure/data_mismatch_error.hpp"
#include "measure/measurement_context.hpp"
#include "measure/sampling.hpp"
#include "measure/staged_copier.hpp"
#include "probes/unified_memory/unified_cases.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

bool uses_managed_memory(Strategy strategy) {
    return strategy == Strategy::demand || strategy == Strategy::prefetch;
}

bool uses_pinned_memory(Strategy strategy) {
    return strategy == Strategy::pinned || strategy == Strategy::zero_copy;
}

bool uses_explicit_copy(Strategy strategy) {
    return !uses_managed_memory(strategy) && strategy != Strategy::zero_copy;
}

/// A minimal application that implements each strategy. Its kernel reads and verifies every byte.
class StrategyWorkload {
public:
    StrategyWorkload(MeasurementContext& context, const UnifiedEndpoints& endpoints,
                     Strategy strategy, std::size_t bytes)
        : context_(&context),
          gpu_(&context.get_gpu(endpoints.gpu_id)),
          numa_node_(context.get_machine().find_numa_node(endpoints.host_or_peer_id)),
          strategy_(strategy),
          bytes_(bytes) {
        const auto cores = context.bind_thread_near(endpoints.gpu_id);
        if (uses_managed_memory(strategy)) {
            require_unified_memory(context, endpoints.list_gpu_ids(), Backing::managed, bytes,
                                   endpoints.is_xnack_enabled);
        } else {
            require_host_and_gpu_capacity(context, *gpu_, bytes);
        }
        if (strategy == Strategy::staged) {
            // The copier is created outside the timed interval, because a real application reuses
            // its staging threads and staging buffers even if it reallocates its data buffers.
            staged_copier_.emplace(context, *gpu_, endpoints.host_or_peer_id, cores);
        }
    }

    void allocate_buffers() {
        auto& device = gpu_->get_device();
        host_memory_ =
            uses_managed_memory(strategy_) ? device.allocate_managed(bytes_)
            : uses_pinned_memory(strategy_)
                ? device.allocate_pinned(bytes_, CachingMode::cached)
                : context_->get_placement().allocate_memory(bytes_, *numa_node_, PageKind::regular);
        if (uses_explicit_copy(strategy_)) {
            device_memory_ = device.allocate_memory(bytes_);
        }
    }

    void release_buffers() {
        device_memory_.reset();
        host_memory_.reset();
    }

    /// `are_buffers_reused` is true if the GPU has accessed these buffers before.
    void write_and_transfer_data(bool are_buffers_reused) {
        pattern_ = context_->make_unique_pattern();
        const MemoryBlock host_block{host_memory_.get(), bytes_};
        auto& stream = gpu_->get_stream();
        if (strategy_ == Strategy::prefetch && are_buffers_reused) {
            stream.prefetch_block(host_block, nullptr);
            stream.synchronize();
        }
        context_->get_cpu().fill_block(host_block, pattern_, StoreMode::cached);
        if (staged_copier_) {
            staged_copier_->copy_to_gpu({{device_memory_.get(), bytes_}, host_block.data});
        } else if (uses_explicit_copy(strategy_)) {
            stream.copy_by_engine({{device_memory_.get(), bytes_}, host_block.data});
        } else if (strategy_ == Strategy::prefetch) {
            stream.prefetch_block(host_block, &gpu_->get_device());
        }
    }

    void consume_data(int pass_count) {
        for (int pass_index = 1; pass_index <= pass_count; ++pass_index) {
            gpu_->get_stream().verify_block(
                {uses_explicit_copy(strategy_) ? device_memory_.get() : host_memory_.get(), bytes_},
                pattern_);
            context_->send_heartbeat();
        }
        gpu_->get_stream().synchronize();
    }

    void verify_reads() {
        if (const auto mismatch_offset = gpu_->get_stream().take_kernel_result()) {
            throw DataMismatchError(fmt::format("{}: data mismatch in a kernel read at offset {}",
                                                gpu_->get_id(), *mismatch_offset));
        }
    }

private:
    MeasurementContext* context_;
    GpuContext* gpu_;
    const NumaNode* numa_node_;
    Strategy strategy_;
    std::size_t bytes_;
    std::optional<StagedCopier> staged_copier_;
    Allocation host_memory_;
    Allocation device_memory_;
    DataPattern pattern_;
};

/// Runs `workload` once and returns its end-to-end time in nanoseconds for each entry of
/// `reuse_counts`, which must be ascending. Each time is taken when the kernel has read the data
/// that many times.
std::vector<double> measure_workload_times(MeasurementContext& context, StrategyWorkload& workload,
                                           bool uses_new_buffers,
                                           const std::vector<int>& reuse_counts) {
    const double start_time = context.get_time_seconds();
    if (uses_new_buffers) {
        workload.allocate_buffers();
    }
    workload.write_and_transfer_data(!uses_new_buffers);
    std::vector<double> seconds;
    int pass_count = 0;
    for (const int reuse_count : reuse_counts) {
        workload.consume_data(reuse_count - std::exchange(pass_count, reuse_count));
        seconds.push_back(context.get_time_seconds() - start_time);
    }
    workload.verify_reads();
    const double release_start_time = context.get_time_seconds();
    if (uses_new_buffers) {
        workload.release_buffers();
    }
    const double release_seconds = context.get_time_seconds() - release_start_time;
    std::ranges::transform(seconds, seconds.begin(), [&](double elapsed_seconds) {
        return 1e9 * (elapsed_seconds + release_seconds);
    });
    return seconds;
}

Result make_strategy_result(const UnifiedEndpoints& endpoints, Strategy strategy,
                            bool uses_new_buffers, std::size_t bytes, int reuse_count) {
    // Both arrays are indexed by Strategy.
    constexpr std::array methods{Method::copy_engine, Method::copy_engine, Method::copy_engine,
                                 Method::kernel,      Method::demand,      Method::prefetch};
    constexpr std::array memory_kinds{MemoryKind::pageable, MemoryKind::staged,
                                      MemoryKind::pinned,   MemoryKind::pinned,
                                      MemoryKind::managed,  MemoryKind::managed};
    return {.source = endpoints.host_or_peer_id,
            .destination = endpoints.gpu_id,
            .method = methods.at(static_cast<std::size_t>(strategy)),
            .memory = memory_kinds.at(static_cast<std::size_t>(strategy)),
            .traffic_pattern =
                uses_new_buffers ? TrafficPattern::new_buffers : TrafficPattern::kept_buffers,
            .metric = Metric::total_time,
            .bytes = bytes,
            .variant = get_name(strategy),
            .reuse_count = reuse_count,
            .unit = Unit::nanoseconds,
            .timer = host_timer};
}

/// Divides `reuse_counts` among workload runs. Above 1 MiB, one run measures all counts. Up to 1
/// MiB, each count has its own run, because the synchronization between counts would distort such
/// short times.
std::vector<std::vector<int>> group_reuse_counts(std::size_t bytes,
                                                 const std::vector<int>& reuse_counts) {
    if (bytes > MiB) {
        return {reuse_counts};
    }
    std::vector<std::vector<int>> reuse_counts_by_run(reuse_counts.size());
    std::ranges::transform(reuse_counts, reuse_counts_by_run.begin(),
                           [](int reuse_count) { return std::vector{reuse_count}; });
    return reuse_counts_by_run;
}

}  // namespace

Case make_strategy_case(const UnifiedEndpoints& endpoints, const std::vector<Strategy>& strategies,
                        bool uses_new_buffers, std::size_t bytes,
                        const std::vector<int>& reuse_counts) {
    std::vector<Result> planned_results;
    planned_results.reserve(strategies.size() * reuse_counts.size());
    for (const auto strategy : strategies) {
        for (const int reuse_count : reuse_counts) {
            planned_results.push_back(
                make_strategy_result(endpoints, strategy, uses_new_buffers, bytes, reuse_count));
        }
    }
    return endpoints.make_case(planned_results, [=](MeasurementContext& context,
                                                    std::vector<Result>& results) {
        std::deque<StrategyWorkload> workloads;
        for (const auto strategy : strategies) {
            auto& workload = workloads.emplace_back(context, endpoints, strategy, bytes);
            if (!uses_new_buffers) {
                workload.allocate_buffers();
                measure_workload_times(context, workload, false, {1});
            }
        }
        const SamplingRule rule{.min_samples = 9,
                                .max_samples = 25,
                                .max_seconds = strategies.size() > 1 ? 0.024 : 0.004,
                                .tolerance = 0.02};
        const auto estimates = collect_sample_series(context, rule, [&] {
            std::vector<double> times;
            for (auto& workload : workloads) {
                for (const auto& run_reuse_counts : group_reuse_counts(bytes, reuse_counts)) {
                    std::ranges::copy(measure_workload_times(context, workload, uses_new_buffers,
                                                             run_reuse_counts),
                                      std::back_inserter(times));
                }
            }
            return times;
        });
        for (std::size_t i = 0; i < results.size(); ++i) {
            record_estimate(results[i], estimates[i]);
            results[i].is_verified = true;
        }
    });
}

}  // namespace linkmeter
