#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "backend/device.hpp"
#include "model/machine.hpp"

namespace linkmeter::mpi {

/// A context on one GPU, opened with the back-end module in this program's directory.
struct GpuContext {
    /// Opens the first GPU in `bus_ids` that is visible. Throws Unavailable if none is visible.
    GpuContext(Vendor vendor, const std::vector<std::string>& bus_ids);

    std::unique_ptr<Backend> backend;
    std::unique_ptr<Device> device;
    std::unique_ptr<Stream> stream;
    std::string bus_id;
};

/// The send or receive buffer of a transfer.
class MessageBuffer {
public:
    /// Allocates host memory if `gpu_context` is null, otherwise GPU memory. If `is_staged`, MPI
    /// accesses a staging buffer in pinned host memory instead of the GPU memory.
    MessageBuffer(std::size_t bytes, GpuContext* gpu_context, bool is_staged);

    [[nodiscard]] std::size_t get_size() const { return size_bytes_; }
    /// Returns the address to pass to MPI.
    [[nodiscard]] std::byte* get_pointer(std::size_t offset) const {
        return (staging_buffer_ ? staging_buffer_ : data_).get() + offset;
    }
    void copy_to_staging_buffer(std::size_t offset, std::size_t bytes) const;
    void copy_from_staging_buffer(std::size_t offset, std::size_t bytes) const;

    /// fill_with_pattern and matches_pattern access the first `bytes` bytes, a multiple of 8.
    void fill_with_pattern(std::size_t bytes, DataPattern pattern) const;
    [[nodiscard]] bool matches_pattern(std::size_t bytes, DataPattern pattern) const;

private:
    void copy_bytes(std::byte* destination, const std::byte* source, std::size_t bytes) const;

    std::size_t size_bytes_;
    GpuContext* gpu_context_;
    Allocation data_;
    Allocation staging_buffer_;
};

}  // namespace linkmeter::mpi
