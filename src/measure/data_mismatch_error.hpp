#pragma once

#include <cstddef>
#include <string>

#include "util/errors.hpp"

namespace linkmeter {

class BufferedTransfer;
class GpuContext;

/// Data verification failed.
struct DataMismatchError : CaseError {
    explicit DataMismatchError(const std::string& message,
                               const BufferedTransfer* failed_transfer = nullptr)
        : CaseError(ReasonCode::data_mismatch, message), transfer(failed_transfer) {}

    /// Null unless the mismatch is attributable to one transfer.
    const BufferedTransfer* transfer;
};

DataMismatchError make_gpu_memory_mismatch_error(const GpuContext& gpu, std::size_t offset);
DataMismatchError make_fma_mismatch_error(const GpuContext& gpu, std::size_t thread_index);

}  // namespace linkmeter
