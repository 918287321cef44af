#include "backend/gpu/gpu_device.hpp"

#include <atomic>
#include <utility>

#include "backend/gpu/device_description.hpp"
#include "backend/gpu/gpu_stream.hpp"

namespace linkmeter::gpu {

GpuEvent::GpuEvent(const GpuDevice& device) {
    device.make_current();
    device.check_status(GPU(EventCreateWithFlags)(&handle, event_flags), "creating an event");
}

GpuEvent::~GpuEvent() {
    clear_error(GPU(EventDestroy)(handle));
}

void* get_device_address(const void* data) {
    PointerAttributes attributes{};
    // Some runtime versions return an error for unregistered memory, whose address needs no
    // translation.
    clear_error(GPU(PointerGetAttributes)(&attributes, data));
    return attributes.devicePointer != nullptr ? attributes.devicePointer : const_cast<void*>(data);
}

GpuDevice::GpuDevice(DeviceInfo info)
    : info_(std::move(info)), device_label_("on " + info_.bus_id) {
    check_status(GPU(SetDevice)(info_.ordinal), "creating a context");
    check_status(load_kernels(), "loading kernels");
    gate_flags_memory_ = allocate_pinned_with_flags(sizeof(GateFlags), gate_memory_flags);
    get_gate_flags() = {};
}

void GpuDevice::make_current() const {
    check_status(GPU(SetDevice)(info_.ordinal), "selecting the context");
}

Allocation GpuDevice::make_allocation(void* data, Error (*free_memory)(void*)) const {
    return {static_cast<std::byte*>(data),
            [free_memory, ordinal = info_.ordinal](std::byte* pointer) {
                // Without SetDevice, freeing on a new thread would create a context on device 0.
                clear_error(GPU(SetDevice)(ordinal));
                clear_error(free_memory(pointer));
            }};
}

std::size_t GpuDevice::get_free_bytes() {
    make_current();
    std::size_t free_byte_count = 0;
    std::size_t total_byte_count = 0;
    check_status(GPU(MemGetInfo)(&free_byte_count, &total_byte_count), "querying free GPU memory");
    return free_byte_count;
}

Allocation GpuDevice::allocate_memory(std::size_t bytes) {
    make_current();
    void* data = nullptr;
    check_status(GPU(Malloc)(&data, bytes), "allocating GPU memory");
    return make_allocation(data, GPU(Free));
}

Allocation GpuDevice::pin_host_memory(std::byte* data, std::size_t bytes) {
    make_current();
    check_status(
        GPU(HostRegister)(data, bytes, GPU(HostRegisterPortable) | GPU(HostRegisterMapped)),
        "pinning host memory");
    return make_allocation(data, GPU(HostUnregister));
}

Allocation GpuDevice::allocate_pinned_with_flags(std::size_t bytes, unsigned flags) {
    make_current();
    void* data = nullptr;
    check_status(gpu::allocate_pinned(&data, bytes, flags), "allocating pinned host memory");
    return make_allocation(data, free_pinned);
}

Allocation GpuDevice::allocate_pinned(std::size_t bytes, CachingMode caching_mode) {
    return allocate_pinned_with_flags(
        bytes, caching_mode == CachingMode::cached ? pinned_flags : write_combined_flags);
}

UnifiedMemorySupport GpuDevice::get_unified_memory_support() {
    return describe_unified_memory_support(info_.ordinal);
}

Allocation GpuDevice::allocate_managed(std::size_t bytes) {
    make_current();
    void* data = nullptr;
    check_status(GPU(MallocManaged)(&data, bytes, GPU(MemAttachGlobal)),
                 "allocating managed memory");
    return make_allocation(data, GPU(Free));
}

void GpuDevice::set_memory_advice(MemoryBlock block, MemoryAdvice advice) {
    make_current();
    const auto apply_advice = [&](auto runtime_advice, int ordinal) {
        check_status(GPU(MemAdvise)(block.data, block.get_byte_count(), runtime_advice,
                                    make_memory_location(ordinal)),
                     "setting managed memory advice");
    };
    if (advice == MemoryAdvice::read_mostly) {
        apply_advice(GPU(MemAdviseSetReadMostly), info_.ordinal);
    } else {
        apply_advice(GPU(MemAdviseSetPreferredLocation), host_ordinal);
        apply_advice(GPU(MemAdviseSetAccessedBy), info_.ordinal);
    }
}

std::unique_ptr<Stream> GpuDevice::make_stream() {
    return make_gpu_stream(*this);
}

std::unique_ptr<Event> GpuDevice::make_event() {
    return std::make_unique<GpuEvent>(*this);
}

double GpuDevice::get_elapsed_seconds(const Event& start_event, const Event& end_event) {
    make_current();
    float milliseconds = 0;
    check_status(GPU(EventElapsedTime)(&milliseconds, GpuEvent::get_handle(start_event),
                                       GpuEvent::get_handle(end_event)),
                 "reading the elapsed time between events");
    return milliseconds / 1e3;
}

void GpuDevice::enqueue_gate(StreamHandle stream, double timeout_seconds) {
    launch_gate_kernel(stream, static_cast<GateFlags*>(get_device_address(&get_gate_flags())),
                       ++gate_sequence_number_,
                       static_cast<std::int64_t>(timeout_seconds * get_spec().clock_mhz * 1e6));
}

void GpuDevice::open_gate() {
    std::atomic_ref(get_gate_flags().opened_sequence_number).store(gate_sequence_number_);
}

bool GpuDevice::has_gate_timed_out() {
    return gate_sequence_number_ != 0 &&
           std::atomic_ref(get_gate_flags().timed_out_sequence_number).load() ==
               gate_sequence_number_;
}

bool GpuDevice::can_access_peer(const Device& peer) {
    const int peer_ordinal = get_ordinal(peer);
    // Both runtimes report that a device cannot access itself.
    int is_accessible = 1;
    if (peer_ordinal != info_.ordinal) {
        check_status(GPU(DeviceCanAccessPeer)(&is_accessible, info_.ordinal, peer_ordinal),
                     "querying P2P access");
    }
    return is_accessible != 0;
}

bool GpuDevice::set_peer_access(const Device& peer, bool should_enable) {
    const int peer_ordinal = get_ordinal(peer);
    if (peer_ordinal == info_.ordinal) {
        return true;
    }
    // P2P access is unidirectional: from the current device to `peer`.
    make_current();
    const auto error = should_enable ? GPU(DeviceEnablePeerAccess)(peer_ordinal, 0)
                                     : GPU(DeviceDisablePeerAccess)(peer_ordinal);
    if (is_too_many_peers_error(error)) {
        clear_error(error);
        return false;
    }
    check_status(error, should_enable ? "enabling P2P access" : "disabling P2P access");
    return true;
}

bool GpuDevice::is_copy_staged_without_peer_access(const Device& peer) {
    return is_peer_access_required_for_direct_copy || !can_access_peer(peer);
}

}  // namespace linkmeter::gpu
