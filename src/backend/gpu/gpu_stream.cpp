#include "backend/gpu/gpu_stream.hpp"

#include <algorithm>

#include "backend/gpu/gpu_device.hpp"

namespace linkmeter::gpu {
namespace {

MemoryBlock to_device_address(MemoryBlock block) {
    block.data = static_cast<std::byte*>(get_device_address(block.data));
    return block;
}

const std::byte* to_device_address(const std::byte* data) {
    return static_cast<const std::byte*>(get_device_address(data));
}

CopyOperation to_device_address(const CopyOperation& copy) {
    return {.destination = to_device_address(copy.destination),
            .source = to_device_address(copy.source)};
}

class GpuStream final : public Stream {
public:
    explicit GpuStream(GpuDevice& device)
        : device_(&device), result_buffer_(device.allocate_memory(sizeof(KernelResult))) {
        device.check_status(GPU(StreamCreateWithFlags)(&handle_, GPU(StreamNonBlocking)),
                            "creating a stream");
        clear_kernel_result();
    }
    ~GpuStream() override { clear_error(GPU(StreamDestroy)(handle_)); }
    GpuStream(const GpuStream&) = delete;
    GpuStream& operator=(const GpuStream&) = delete;

    void copy_by_engine(const CopyOperation& copy) override {
        const auto& destination = copy.destination;
        device_->make_current();
        device_->check_status(
            destination.is_dense()
                ? GPU(MemcpyAsync)(destination.data, copy.source, destination.get_byte_count(),
                                   GPU(MemcpyDefault), handle_)
                : GPU(Memcpy2DAsync)(destination.data, destination.pitch, copy.source,
                                     destination.pitch, destination.width, destination.row_count,
                                     strided_copy_kind, handle_),
            "enqueueing a copy");
    }

    void copy_by_kernel(const CopyOperation& copy, int concurrent_kernel_count) override {
        const auto max_block_count =
            concurrent_kernel_count == 1
                ? 0
                : std::max(1U, count_resident_blocks() / concurrent_kernel_count);
        launch_and_check_status("launching the copy kernel", [&] {
            launch_copy_kernel(handle_, to_device_address(copy), max_block_count);
        });
    }

    void copy_both_by_kernel(const CopyOperation& first_copy,
                             const CopyOperation& second_copy) override {
        launch_and_check_status("launching the copy kernel", [&] {
            launch_copy_both_kernel(handle_, to_device_address(first_copy),
                                    to_device_address(second_copy));
        });
    }

    void prefetch_block(MemoryBlock block, const Device* target_device) override {
        device_->make_current();
        const int ordinal =
            target_device == nullptr ? host_ordinal : GpuDevice::get_ordinal(*target_device);
        device_->check_status(
            prefetch_to_ordinal(ordinal, block.data, block.get_byte_count(), handle_),
            "enqueueing a prefetch");
    }

    void fill_block(MemoryBlock block, DataPattern pattern) override {
        launch_and_check_status("launching the fill kernel", [&] {
            launch_fill_kernel(handle_, to_device_address(block), pattern);
        });
    }

    void verify_block(MemoryBlock block, DataPattern pattern) override {
        launch_and_check_status("launching the verification kernel", [&] {
            launch_verify_kernel(handle_, to_device_address(block), pattern, get_result_address());
        });
    }

    void chase_pointers(const PointerChase& chase) override {
        launch_and_check_status("launching the pointer chase kernel", [&] {
            auto device_chase = chase;
            device_chase.chain = to_device_address(chase.chain);
            launch_pointer_chase_kernel(handle_, device_chase, device_->get_spec().sm_count,
                                        get_result_address());
        });
    }

    double run_multiply_add(Precision precision, int round_count) override {
        double operation_count = 0;
        launch_and_check_status("launching the FMA kernel", [&] {
            operation_count = launch_multiply_add_kernel(
                handle_, precision, round_count, count_resident_blocks(), get_result_address());
        });
        return operation_count;
    }

    void launch_empty_kernel() override {
        launch_and_check_status("launching the empty kernel",
                                [&] { gpu::launch_empty_kernel(handle_); });
    }

    void enqueue_gate(double timeout_seconds) override {
        launch_and_check_status("launching the gate kernel",
                                [&] { device_->enqueue_gate(handle_, timeout_seconds); });
    }

    void record_event(Event& event) override {
        device_->make_current();
        device_->check_status(GPU(EventRecord)(GpuEvent::get_handle(event), handle_),
                              "recording an event");
    }

    void wait_for_event(const Event& event) override {
        device_->make_current();
        device_->check_status(GPU(StreamWaitEvent)(handle_, GpuEvent::get_handle(event), 0),
                              "enqueueing an event wait");
    }

    void synchronize() override {
        device_->make_current();
        device_->check_status(GPU(StreamSynchronize)(handle_), "synchronizing a stream");
    }

    std::optional<std::uint64_t> take_kernel_result() override {
        synchronize();
        KernelResult value = no_kernel_result;
        device_->check_status(GPU(MemcpyAsync)(&value, get_result_address(), sizeof(value),
                                               GPU(MemcpyDeviceToHost), handle_),
                              "reading a kernel result");
        synchronize();
        if (value == no_kernel_result) {
            return std::nullopt;
        }
        clear_kernel_result();
        return value;
    }

private:
    void launch_and_check_status(const char* operation, const auto& launch_kernels) {
        device_->make_current();
        launch_kernels();
        device_->check_status(GPU(GetLastError)(), operation);
    }

    void clear_kernel_result() {
        device_->check_status(
            GPU(MemsetAsync)(get_result_address(), 0xFF, sizeof(KernelResult), handle_),
            "clearing a kernel result");
        synchronize();
    }

    [[nodiscard]] KernelResult* get_result_address() const {
        return reinterpret_cast<KernelResult*>(result_buffer_.get());
    }

    [[nodiscard]] unsigned count_resident_blocks() const {
        return device_->get_spec().sm_count *
               (device_->get_spec().threads_per_sm / threads_per_block);
    }

    GpuDevice* device_;
    Allocation result_buffer_;
    StreamHandle handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Stream> make_gpu_stream(GpuDevice& device) {
    return std::make_unique<GpuStream>(device);
}

}  // namespace linkmeter::gpu
