#pragma once

#include <memory>
#include <vector>

#include "measure/buffered_transfer.hpp"

namespace linkmeter {

/// A method of running and timing a set of transfers.
class TransferTimer {
public:
    virtual ~TransferTimer() = default;

    /// Runs the transfers once and verifies all data. Returns each transfer's rate in GB/s.
    virtual std::vector<double> measure_rates() = 0;
    /// The number of host threads that copy data; 0 if none does.
    [[nodiscard]] virtual int get_thread_count() const { return 0; }
};

/// Times gated transfers with GPU events.
std::unique_ptr<TransferTimer> make_gated_timer(MeasurementContext& context,
                                                std::vector<BufferedTransfer*> transfers);

/// Times with the host clock and synchronizes after each copy. Staging threads run on `cores`.
std::unique_ptr<TransferTimer> make_host_timer(MeasurementContext& context,
                                               BufferedTransfer& buffered_transfer,
                                               const CpuSet& cores);

/// The number of timed copies that fills a sample of 250 µs if one copy takes `seconds`. It is at
/// most the transfer's slice count.
int compute_repeat_count(const BufferedTransfer& buffered_transfer, double seconds);

/// Enqueues `copy` on the transfer's engine.
void enqueue_copy(Stream& stream, const BufferedTransfer& buffered_transfer,
                  const CopyOperation& copy, int concurrent_kernel_count = 1);

}  // namespace linkmeter
