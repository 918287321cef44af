#include "measure/transfer_runner.hpp"

#include <ranges>

#include "measure/gate.hpp"
#include "measure/measurement_context.hpp"
#include "measure/peer_access.hpp"
#include "measure/transfer_timer.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

/// Copies and verifies up to 64 KiB, to detect P2P access that is advertised but corrupts data.
/// This also makes the runtime initialize the route before any gate is closed.
void run_trial_copy(MeasurementContext& context, BufferedTransfer& buffered_transfer) {
    BufferedTransfer::refresh_data(context, {&buffered_transfer});
    auto& stream = buffered_transfer.get_executor().get_stream();
    enqueue_copy(stream, buffered_transfer, buffered_transfer.get_trial_copy());
    stream.synchronize();
    BufferedTransfer::verify_blocks(
        context, {{&buffered_transfer, buffered_transfer.get_trial_copy().destination}});
}

/// The transfers that have not failed, each with its result.
class ActiveTransfers {
public:
    explicit ActiveTransfers(std::size_t planned_transfer_count)
        : min_transfer_count_(std::min<std::size_t>(planned_transfer_count, 2)) {}

    void add_transfer(BufferedTransfer& buffered_transfer, Result& result) {
        entries_.emplace_back(&buffered_transfer, &result);
    }

    /// Records `error` in the result of each transfer that matches `is_affected`, and removes that
    /// transfer. Returns whether any transfer matched.
    bool fail_transfers(const std::exception& error, const auto& is_affected) {
        for (const auto& [buffered_transfer, result] : entries_) {
            if (is_affected(*buffered_transfer)) {
                mark_unmeasured(*result, Status::failed, to_reason(error));
            }
        }
        return std::erase_if(entries_,
                             [&](const auto& entry) { return is_affected(*entry.first); }) > 0;
    }

    void measure_transfers(MeasurementContext& context, const CpuSet& cores,
                           const TransferOptions& options) const {
        if (entries_.size() < min_transfer_count_) {
            for (const auto& [buffered_transfer, result] : entries_) {
                mark_unmeasured(*result, Status::skipped,
                                {ReasonCode::other,
                                 "the other transfers of this concurrent case could not run"});
            }
            return;
        }
        const auto transfer_view = entries_ | std::views::keys;
        const std::vector<BufferedTransfer*> buffered_transfers(transfer_view.begin(),
                                                                transfer_view.end());
        const bool uses_host_timer = buffered_transfers.front()->get_transfer().can_block_host() ||
                                     !options.submitting_numa_node_id.empty();
        const auto timer = uses_host_timer
                               ? make_host_timer(context, *buffered_transfers.front(), cores)
                               : make_gated_timer(context, buffered_transfers);
        const auto estimates = collect_sample_series(context, options.sampling,
                                                     [&] { return timer->measure_rates(); });
        for (std::size_t i = 0; i < entries_.size(); ++i) {
            auto& result = *entries_[i].second;
            record_estimate(result, estimates.at(i));
            result.is_verified = true;
            result.timer = uses_host_timer ? host_timer : device_timer;
            result.page_placement = buffered_transfers[i]->get_page_placement();
            result.thread_count = timer->get_thread_count();
        }
    }

private:
    std::size_t min_transfer_count_;
    std::vector<std::pair<BufferedTransfer*, Result*>> entries_;
};

}  // namespace

void run_transfers(MeasurementContext& context, const std::vector<Transfer>& transfers,
                   std::vector<Result>& results, const TransferOptions& options) {
    const auto& first_transfer = transfers.front();
    const auto cores = options.submitting_numa_node_id.empty()
                           ? context.bind_thread_near(first_transfer.executor)
                           : context.bind_thread_near_or_throw(options.submitting_numa_node_id);
    PeerAccess peer_access(context);
    std::vector<Transfer> runnable_transfers;
    std::vector<Result*> runnable_results;
    for (std::size_t i = 0; i < transfers.size(); ++i) {
        try {
            peer_access.configure_for_transfer(transfers[i]);
            runnable_transfers.push_back(transfers[i]);
            runnable_results.push_back(&results[i]);
        } catch (const Unavailable& error) {
            mark_unmeasured(results[i], Status::skipped, to_reason(error));
        }
    }

    auto buffered_transfers = BufferedTransfer::allocate_buffers(context, runnable_transfers);
    ActiveTransfers active_transfers(transfers.size());
    for (std::size_t i = 0; i < buffered_transfers.size(); ++i) {
        try {
            run_trial_copy(context, buffered_transfers[i]);
            active_transfers.add_transfer(buffered_transfers[i], *runnable_results[i]);
        } catch (const DataMismatchError& error) {
            mark_unmeasured(*runnable_results[i], Status::failed, to_reason(error));
        }
    }
    // A fault during sampling fails only the affected transfers. The others are measured again.
    for (;;) {
        try {
            active_transfers.measure_transfers(context, cores, options);
            return;
        } catch (const DataMismatchError& error) {
            if (!active_transfers.fail_transfers(error,
                                                 [&](const BufferedTransfer& buffered_transfer) {
                                                     return &buffered_transfer == error.transfer;
                                                 })) {
                throw;
            }
        } catch (const GpuTimingError& error) {
            active_transfers.fail_transfers(error, [&](const BufferedTransfer& buffered_transfer) {
                return &buffered_transfer.get_executor() == error.gpu;
            });
        }
    }
}

}  // namespace linkmeter
