#include "measure/transfer_timer.hpp"

#include <algorithm>
#include <cmath>

namespace linkmeter {

int compute_repeat_count(const BufferedTransfer& buffered_transfer, double seconds) {
    constexpr double min_sample_seconds = 250e-6;
    const double required_count = std::ceil(min_sample_seconds / std::max(seconds, 1e-9));
    return static_cast<int>(std::min<double>(required_count, buffered_transfer.get_slice_count()));
}

void enqueue_copy(Stream& stream, const BufferedTransfer& buffered_transfer,
                  const CopyOperation& copy, int concurrent_kernel_count) {
    if (buffered_transfer.get_transfer().engine == Engine::kernel) {
        stream.copy_by_kernel(copy, concurrent_kernel_count);
    } else {
        stream.copy_by_engine(copy);
    }
}

}  // namespace linkmeter
