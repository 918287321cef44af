#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "backend/device.hpp"

// A back-end module that emulates a GPU in host memory, to test the MPI helper's GPU code paths.
// HOST_GPU sets the GPU's bus id. If HOST_GPU_DROPS is set, a copy of more than 8 bytes omits its
// last 8 bytes.

namespace linkmeter {
namespace {

[[noreturn]] void throw_unimplemented() {
    throw std::logic_error("not implemented: the MPI helper does not call this function");
}

class HostStream final : public Stream {
public:
    void copy_by_engine(const CopyOperation& copy) override {
        const bool drops_last_word =
            std::getenv("HOST_GPU_DROPS") != nullptr && copy.destination.get_byte_count() > 8;
        std::memcpy(copy.destination.data, copy.source,
                    copy.destination.get_byte_count() - (drops_last_word ? 8 : 0));
    }
    void fill_block(MemoryBlock block, DataPattern pattern) override {
        for (std::size_t offset = 0; offset < block.get_byte_count(); offset += 8) {
            const auto word = pattern.advance_by(offset).first_word;
            std::memcpy(block.data + offset, &word, 8);
        }
    }
    void verify_block(MemoryBlock block, DataPattern pattern) override {
        mismatch_offset_.reset();
        for (std::size_t offset = 0; offset < block.get_byte_count() && !mismatch_offset_;
             offset += 8) {
            const auto word = pattern.advance_by(offset).first_word;
            mismatch_offset_ =
                std::memcmp(block.data + offset, &word, 8) == 0 ? mismatch_offset_ : offset;
        }
    }
    void synchronize() override {}
    std::optional<std::uint64_t> take_kernel_result() override { return mismatch_offset_; }

    void copy_by_kernel(const CopyOperation&, int) override { throw_unimplemented(); }
    void copy_both_by_kernel(const CopyOperation&, const CopyOperation&) override {
        throw_unimplemented();
    }
    void prefetch_block(MemoryBlock, const Device*) override { throw_unimplemented(); }
    void chase_pointers(const PointerChase&) override { throw_unimplemented(); }
    double run_multiply_add(Precision, int) override { throw_unimplemented(); }
    void launch_empty_kernel() override { throw_unimplemented(); }
    void enqueue_gate(double) override { throw_unimplemented(); }
    void record_event(Event&) override { throw_unimplemented(); }
    void wait_for_event(const Event&) override { throw_unimplemented(); }

private:
    std::optional<std::uint64_t> mismatch_offset_;
};

class HostDevice final : public Device {
public:
    Allocation allocate_memory(std::size_t bytes) override {
        return {new std::byte[bytes](), std::default_delete<std::byte[]>()};
    }
    Allocation allocate_pinned(std::size_t bytes, CachingMode) override {
        return allocate_memory(bytes);
    }
    std::unique_ptr<Stream> make_stream() override { return std::make_unique<HostStream>(); }

    std::size_t get_free_bytes() override { throw_unimplemented(); }
    Allocation pin_host_memory(std::byte*, std::size_t) override { throw_unimplemented(); }
    UnifiedMemorySupport get_unified_memory_support() override { throw_unimplemented(); }
    Allocation allocate_managed(std::size_t) override { throw_unimplemented(); }
    void set_memory_advice(MemoryBlock, MemoryAdvice) override { throw_unimplemented(); }
    std::unique_ptr<Event> make_event() override { throw_unimplemented(); }
    double get_elapsed_seconds(const Event&, const Event&) override { throw_unimplemented(); }
    void open_gate() override { throw_unimplemented(); }
    bool has_gate_timed_out() override { throw_unimplemented(); }
    bool can_access_peer(const Device&) override { throw_unimplemented(); }
    bool set_peer_access(const Device&, bool) override { throw_unimplemented(); }
    bool can_copy_engine_pull() override { throw_unimplemented(); }
    bool is_copy_staged_without_peer_access(const Device&) override { throw_unimplemented(); }
};

class HostBackend final : public Backend {
public:
    std::string get_runtime_version() override { return "host memory"; }
    std::vector<DeviceInfo> list_devices() override {
        const char* bus_id = std::getenv("HOST_GPU");
        return {{.bus_id = bus_id == nullptr ? "" : bus_id}};
    }
    std::unique_ptr<Device> open_device(const DeviceInfo&) override {
        return std::make_unique<HostDevice>();
    }
};

}  // namespace
}  // namespace linkmeter

extern "C" const linkmeter::BackendModule* linkmeter_backend() {
    static const linkmeter::BackendModule module{
        linkmeter::BackendModule::current_interface_version,
        []() -> linkmeter::Backend* { return new linkmeter::HostBackend; }};
    return &module;
}

/// With LD_PRELOAD, makes any MPI library report CUDA support. The buffers are host memory.
extern "C" int MPIX_Query_cuda_support() {  // NOLINT(readability-identifier-naming)
    return 1;
}
