#include "measure/data_mismatch_error.hpp"

#include <fmt/format.h>

#include "measure/gpu_context.hpp"

namespace linkmeter {

DataMismatchError make_gpu_memory_mismatch_error(const GpuContext& gpu, std::size_t offset) {
    return DataMismatchError(
        fmt::format("{}: data mismatch in GPU memory at offset {}", gpu.get_id(), offset));
}

DataMismatchError make_fma_mismatch_error(const GpuContext& gpu, std::size_t thread_index) {
    return DataMismatchError(
        fmt::format("{}: incorrect FMA result in thread {}", gpu.get_id(), thread_index));
}

}  // namespace linkmeter
