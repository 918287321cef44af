#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "measure/gate.hpp"
#include "measure/measurement_context.hpp"
#include "measure/timeline.hpp"
#include "measure/transfer_timer.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

// More tail copies could fill the stream's queue and block the host while the gate is closed.
constexpr int max_tail_count = 96;
constexpr int max_round_count = 16;

/// The work of one stream: one transfer, or two opposite transfers in one bidirectional kernel.
/// Timeline describes the warm-up, timed and tail copies.
struct StreamPlan {
    BufferedTransfer* forward_transfer = nullptr;
    BufferedTransfer* opposite_transfer = nullptr;
    std::size_t stream_index = 0;
    int repeat_count = 1;
    int tail_count = 0;
    bool is_serialized = false;
    std::vector<const Event*> events;  ///< timed start, timed end, then the end of each tail copy

    [[nodiscard]] GpuContext& get_gpu() const { return forward_transfer->get_executor(); }
};

bool can_share_duplex_kernel(const Transfer& a, const Transfer& b) {
    return a.engine == Engine::kernel && b.engine == Engine::kernel && a.executor == b.executor &&
           a.source == b.destination && a.destination == b.source && a.bytes == b.bytes &&
           a.stride.width == 0 && b.stride.width == 0;
}

/// Whether `a` and `b` may be performed by the same copy engine. An H2D and a D2H copy never are;
/// opposite copies between two GPUs may be.
bool can_share_engine(const Transfer& a, const Transfer& b) {
    const bool is_between_gpus =
        a.memory_kind == MemoryKind::device && b.memory_kind == MemoryKind::device;
    return a.source == b.source || a.destination == b.destination ||
           (is_between_gpus && (a.source == b.destination || a.destination == b.source));
}

class GatedTimer final : public TransferTimer {
public:
    GatedTimer(MeasurementContext& context, std::vector<BufferedTransfer*> transfers)
        : context_(&context), transfers_(std::move(transfers)) {
        for (auto* buffered_transfer : transfers_) {
            kernel_counts_[&buffered_transfer->get_executor()] +=
                buffered_transfer->get_transfer().engine == Engine::kernel ? 1 : 0;
        }
        std::map<GpuContext*, std::size_t> stream_counts;
        for (auto* buffered_transfer : transfers_) {
            auto* gpu = &buffered_transfer->get_executor();
            const auto duplex_plan =
                std::ranges::find_if(stream_plans_, [&](const StreamPlan& plan) {
                    return kernel_counts_[gpu] == 2 &&
                           can_share_duplex_kernel(plan.forward_transfer->get_transfer(),
                                                   buffered_transfer->get_transfer());
                });
            if (duplex_plan != stream_plans_.end()) {
                duplex_plan->opposite_transfer = buffered_transfer;
                continue;
            }
            if (!stream_counts.contains(gpu)) {
                gpus_.push_back(gpu);
            }
            stream_plans_.push_back(
                {.forward_transfer = buffered_transfer, .stream_index = stream_counts[gpu]++});
            gpu->get_stream(stream_plans_.back().stream_index);
        }
        for (auto& plan : stream_plans_) {
            plan.tail_count = stream_plans_.size() > 1 ? 2 : 0;
        }
    }

    std::vector<double> measure_rates() override {
        for (int round_index = 0; round_index < max_round_count; ++round_index) {
            const auto timelines = run_round();
            context_->send_heartbeat();
            if (!adjust_repeat_counts(timelines) && !detect_serialization(timelines) &&
                !adjust_tail_counts(timelines)) {
                return compute_rates(timelines);
            }
        }
        throw Unavailable(
            ReasonCode::other,
            fmt::format("the concurrent transfers did not fully overlap in {} attempts",
                        max_round_count));
    }

private:
    std::vector<Timeline> run_round() {
        BufferedTransfer::refresh_data(*context_, transfers_);
        const auto gate = Gate::run_gated(*context_, gpus_,
                                          [&](Gate& closed_gate) { enqueue_streams(closed_gate); });

        std::vector<Timeline> timelines;
        std::vector<BufferedTransfer::BlockCheck> checks;
        for (const auto& plan : stream_plans_) {
            timelines.push_back(build_timeline(plan, gate));
            for (const auto* buffered_transfer : {plan.forward_transfer, plan.opposite_transfer}) {
                if (buffered_transfer == nullptr) {
                    continue;
                }
                for (const auto block : buffered_transfer->get_written_blocks(
                         plan.repeat_count, plan.tail_count > 0)) {
                    checks.push_back({buffered_transfer, block});
                }
            }
        }
        BufferedTransfer::verify_blocks(*context_, checks);
        return timelines;
    }

    /// Enqueues the warm-up copies of all streams, then their timed copies, then their tail copies.
    /// Streams that share a hardware queue execute in enqueue order, so they would not overlap if
    /// each stream were enqueued completely before the next.
    void enqueue_streams(Gate& gate) {
        for (auto& plan : stream_plans_) {
            plan.events.clear();
            gate.get_gated_stream(plan.get_gpu(), plan.stream_index);
            enqueue_plan_copy(plan, [](const BufferedTransfer& buffered_transfer) {
                return buffered_transfer.get_warmup_copy();
            });
            record_event(plan);
        }
        for (auto& plan : stream_plans_) {
            for (int slice_index = 0; slice_index < plan.repeat_count; ++slice_index) {
                enqueue_plan_copy(plan, [&](const BufferedTransfer& buffered_transfer) {
                    return buffered_transfer.get_timed_copy(slice_index);
                });
            }
            record_event(plan);
        }
        for (int tail_index = 0; tail_index < max_tail_count; ++tail_index) {
            for (auto& plan : stream_plans_) {
                if (tail_index < plan.tail_count) {
                    enqueue_plan_copy(plan, [](const BufferedTransfer& buffered_transfer) {
                        return buffered_transfer.get_tail_copy();
                    });
                    record_event(plan);
                }
            }
        }
    }

    void enqueue_plan_copy(const StreamPlan& plan, const auto& get_copy) {
        auto& stream = plan.get_gpu().get_stream(plan.stream_index);
        if (plan.opposite_transfer != nullptr) {
            stream.copy_both_by_kernel(get_copy(*plan.forward_transfer),
                                       get_copy(*plan.opposite_transfer));
        } else {
            enqueue_copy(stream, *plan.forward_transfer, get_copy(*plan.forward_transfer),
                         kernel_counts_[&plan.get_gpu()]);
        }
    }

    static void record_event(StreamPlan& plan) {
        auto& event = plan.get_gpu().acquire_event();
        plan.get_gpu().get_stream(plan.stream_index).record_event(event);
        plan.events.push_back(&event);
    }

    static Timeline build_timeline(const StreamPlan& plan, const Gate& gate) {
        const auto get_copy_bytes = [](const CopyOperation& copy) {
            return static_cast<double>(copy.destination.get_byte_count());
        };
        Timeline timeline{.warmup_bytes = get_copy_bytes(plan.forward_transfer->get_warmup_copy()),
                          .timed_bytes = plan.repeat_count *
                                         get_copy_bytes(plan.forward_transfer->get_timed_copy(0)),
                          .tail_bytes = get_copy_bytes(plan.forward_transfer->get_tail_copy()),
                          .start_time = gate.get_elapsed_seconds(plan.get_gpu(), *plan.events[0]),
                          .end_time = gate.get_elapsed_seconds(plan.get_gpu(), *plan.events[1])};
        for (std::size_t i = 2; i < plan.events.size(); ++i) {
            timeline.tail_end_times.push_back(
                gate.get_elapsed_seconds(plan.get_gpu(), *plan.events[i]));
        }
        // One small copy can be shorter than the timer resolution. That is an error only if
        // `repeat_count` is already at its maximum, the slice count.
        if (timeline.end_time <= timeline.start_time &&
            plan.repeat_count == plan.forward_transfer->get_slice_count()) {
            throw GpuTimingError(
                plan.get_gpu(), fmt::format("{}: the GPU timer measured no elapsed time for a copy",
                                            plan.get_gpu().get_id()));
        }
        return timeline;
    }

    /// Returns whether a stream was newly found to start only after another stream had finished, in
    /// which case the round must be repeated. After two consecutive such rounds, all streams that
    /// may share the delayed stream's copy engine are marked `is_serialized` and get no tail
    /// copies: the engine drains one stream before the next, so tail copies would only delay the
    /// other streams. The engine is still busy from the first start to the last end, so the sum of
    /// the rates is correct.
    bool detect_serialization(const std::vector<Timeline>& timelines) {
        std::vector<const Transfer*> delayed_transfers;
        for (std::size_t i = 0; i < stream_plans_.size(); ++i) {
            if (!stream_plans_[i].is_serialized && was_serialized(timelines[i], timelines)) {
                delayed_transfers.push_back(&stream_plans_[i].forward_transfer->get_transfer());
            }
        }
        // A delay in a single round may be transient, so count consecutive rounds.
        consecutive_delay_count_ = delayed_transfers.empty() ? 0 : consecutive_delay_count_ + 1;
        for (auto& plan : stream_plans_) {
            const auto can_share_engine_with = [&](const Transfer* other) {
                return can_share_engine(plan.forward_transfer->get_transfer(), *other);
            };
            if (consecutive_delay_count_ > 1 &&
                std::ranges::any_of(delayed_transfers, can_share_engine_with)) {
                plan.is_serialized = true;
                plan.tail_count = 0;
            }
        }
        return !delayed_transfers.empty();
    }

    /// Sets each `repeat_count` from the first round and keeps it afterwards, so that all samples
    /// use the same count. Returns whether any count changed.
    bool adjust_repeat_counts(const std::vector<Timeline>& timelines) {
        if (std::exchange(are_repeat_counts_adjusted_, true)) {
            return false;
        }
        bool has_changed = false;
        for (std::size_t i = 0; i < stream_plans_.size(); ++i) {
            auto& plan = stream_plans_[i];
            plan.repeat_count = compute_repeat_count(
                *plan.forward_transfer, timelines[i].end_time - timelines[i].start_time);
            has_changed |= plan.repeat_count > 1;
        }
        return has_changed;
    }

    /// Gives each stream enough tail copies to stay busy until the slowest stream ends. Returns
    /// whether any `tail_count` had to grow.
    bool adjust_tail_counts(const std::vector<Timeline>& timelines) {
        const auto window = compute_common_window(timelines);
        bool has_changed = false;
        for (std::size_t i = 0; i < stream_plans_.size(); ++i) {
            auto& plan = stream_plans_[i];
            const int required_tail_count =
                plan.is_serialized ? 0 : compute_required_tail_count(timelines[i], window);
            if (required_tail_count > max_tail_count && plan.tail_count == max_tail_count &&
                ++tail_overflow_count_ > 2) {
                throw Unavailable(ReasonCode::other,
                                  fmt::format("the transfer from {} to {} is too short to overlap "
                                              "the slowest concurrent transfer; "
                                              "increase its size",
                                              plan.forward_transfer->get_transfer().source,
                                              plan.forward_transfer->get_transfer().destination));
            }
            has_changed |= required_tail_count > plan.tail_count;
            plan.tail_count = std::min(required_tail_count, max_tail_count);
        }
        return has_changed;
    }

    [[nodiscard]] std::vector<double> compute_rates(const std::vector<Timeline>& timelines) const {
        std::vector<Timeline> serialized_timelines;
        for (std::size_t i = 0; i < stream_plans_.size(); ++i) {
            if (stream_plans_[i].is_serialized) {
                serialized_timelines.push_back(timelines[i]);
            }
        }
        std::map<const BufferedTransfer*, double> rate_by_transfer;
        for (std::size_t i = 0; i < stream_plans_.size(); ++i) {
            const auto window = compute_common_window(
                stream_plans_[i].is_serialized ? serialized_timelines : timelines);
            rate_by_transfer[stream_plans_[i].forward_transfer] =
                rate_by_transfer[stream_plans_[i].opposite_transfer] =
                    compute_rate_in_window(timelines[i], window);
        }
        std::vector<double> ordered_rates(transfers_.size());
        std::ranges::transform(transfers_, ordered_rates.begin(),
                               [&](const BufferedTransfer* buffered_transfer) {
                                   return rate_by_transfer[buffered_transfer];
                               });
        return ordered_rates;
    }

    MeasurementContext* context_;
    std::vector<BufferedTransfer*> transfers_;
    std::vector<StreamPlan> stream_plans_;
    std::vector<GpuContext*> gpus_;
    std::map<GpuContext*, int> kernel_counts_;
    bool are_repeat_counts_adjusted_ = false;
    int consecutive_delay_count_ = 0;
    int tail_overflow_count_ = 0;
};

}  // namespace

std::unique_ptr<TransferTimer> make_gated_timer(MeasurementContext& context,
                                                std::vector<BufferedTransfer*> transfers) {
    return std::make_unique<GatedTimer>(context, std::move(transfers));
}

}  // namespace linkmeter
