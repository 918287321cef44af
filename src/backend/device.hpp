#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/data_pattern.hpp"
#include "model/gpu_spec.hpp"

// The GPU back-end interface: primitives only, without timing policy. Errors are thrown as
// std::runtime_error with the operation, the device and the vendor's message.

namespace linkmeter {

/// Owns an allocation or a host memory registration. No queued work may be using the memory when
/// the owner is destroyed.
using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// The source has the same width, row count and pitch as `destination`.
struct CopyOperation {
    MemoryBlock destination;
    const std::byte* source = nullptr;
};

/// A sequence of dependent loads: each visited 64-bit word holds the index of the next word. The
/// loads run on one GPU thread, in block `block_index` of a grid with one block per SM.
struct PointerChase {
    const std::byte* chain = nullptr;
    std::uint64_t start_index = 0;
    int step_count = 0;
    int block_index = 0;
};

enum class Precision : std::uint8_t { fp32, fp64 };

/// Write-combined memory is not cached by the CPU.
enum class CachingMode : std::uint8_t { cached, write_combined };

enum class MemoryAdvice : std::uint8_t {
    prefer_host,  ///< the preferred location is the host; the device maps the memory
    read_mostly
};

/// The unified memory features that a device offers to this process.
struct UnifiedMemorySupport {
    /// Whether the CPU and the device can access managed memory concurrently.
    bool has_managed_memory = false;
    /// How kernels access pageable system memory: "HMM" or "ATS". Empty if unsupported.
    std::string system_memory_mechanism;
    /// Whether an AMD GPU retries after a page fault. Unset for other GPUs.
    std::optional<bool> is_xnack_enabled;
};

class Device;

/// A marker in a stream, timestamped by the device clock.
class Event {
public:
    virtual ~Event() = default;
};

/// An ordered work queue on one device. Kernels can access that device's memory, pinned host
/// memory, and the memory of peers for which P2P access is enabled. Some kernels output one
/// integer, the kernel result, which `take_kernel_result` returns.
class Stream {
public:
    virtual ~Stream() = default;

    /// May block the caller for pageable memory or between devices without P2P access.
    virtual void copy_by_engine(const CopyOperation& copy) = 0;
    /// Occupies 1/`concurrent_kernel_count` of the device, so that `concurrent_kernel_count` copy
    /// kernels can run concurrently.
    virtual void copy_by_kernel(const CopyOperation& copy, int concurrent_kernel_count) = 0;
    /// Runs two dense copies of equal size, interleaved in one kernel that occupies the whole
    /// device.
    virtual void copy_both_by_kernel(const CopyOperation& first_copy,
                                     const CopyOperation& second_copy) = 0;
    /// Migrates managed memory to `target_device`, or to the host if `target_device` is null. May
    /// block the caller.
    virtual void prefetch_block(MemoryBlock block, const Device* target_device) = 0;
    virtual void fill_block(MemoryBlock block, DataPattern pattern) = 0;
    /// Reads the whole block. The kernel result is the byte offset of the first mismatching word,
    /// if any.
    virtual void verify_block(MemoryBlock block, DataPattern pattern) = 0;
    /// The kernel result is the final word index.
    virtual void chase_pointers(const PointerChase& chase) = 0;
    /// Runs fused multiply-adds on every SM and returns the floating-point operation count. The
    /// kernel result is the index of a thread that computed an incorrect value, if any.
    virtual double run_multiply_add(Precision precision, int round_count) = 0;
    virtual void launch_empty_kernel() = 0;
    /// Blocks the stream until `Device::open_gate` is called or `timeout_seconds` elapse.
    virtual void enqueue_gate(double timeout_seconds) = 0;

    /// `event` must belong to this stream's device.
    virtual void record_event(Event& event) = 0;
    virtual void wait_for_event(const Event& event) = 0;
    virtual void synchronize() = 0;
    /// Synchronizes the stream and returns the minimum kernel result since the previous call.
    virtual std::optional<std::uint64_t> take_kernel_result() = 0;
};

/// A context on one GPU, with its kernels loaded. A Device must outlive its streams, events and
/// allocations.
class Device {
public:
    virtual ~Device() = default;

    virtual std::size_t get_free_bytes() = 0;
    virtual Allocation allocate_memory(std::size_t bytes) = 0;
    /// Pins and maps host memory for all the devices of this back end.
    virtual Allocation pin_host_memory(std::byte* data, std::size_t bytes) = 0;
    /// Allocates pinned host memory through the runtime, on the calling thread's NUMA node.
    virtual Allocation allocate_pinned(std::size_t bytes, CachingMode caching_mode) = 0;

    virtual UnifiedMemorySupport get_unified_memory_support() = 0;
    virtual Allocation allocate_managed(std::size_t bytes) = 0;
    virtual void set_memory_advice(MemoryBlock block, MemoryAdvice advice) = 0;

    virtual std::unique_ptr<Stream> make_stream() = 0;
    virtual std::unique_ptr<Event> make_event() = 0;
    /// Both events must belong to this device and be complete.
    virtual double get_elapsed_seconds(const Event& start_event, const Event& end_event) = 0;

    virtual void open_gate() = 0;
    /// Whether the most recent gate timed out. Valid only after its stream is idle.
    virtual bool has_gate_timed_out() = 0;

    /// `peer` must belong to the same back end.
    virtual bool can_access_peer(const Device& peer) = 0;
    /// Returns false if the device has reached its peer limit, which is eight without an NVSwitch.
    virtual bool set_peer_access(const Device& peer, bool should_enable) = 0;
    /// Whether a copy from a peer that is queued on this device runs on this device's copy engine.
    virtual bool can_copy_engine_pull() = 0;
    /// Whether a copy to `peer` is staged through host memory while P2P access is not enabled.
    virtual bool is_copy_staged_without_peer_access(const Device& peer) = 0;
};

struct DeviceInfo {
    int ordinal = 0;
    std::string bus_id;
    std::string uuid;  ///< hex digits only
    std::string name;
    GpuSpec spec;
};

class Backend {
public:
    virtual ~Backend() = default;

    /// Returns the runtime's name and version, such as "CUDA 13.0".
    virtual std::string get_runtime_version() = 0;
    /// Initializes the driver without creating a context. Empty if the runtime lists no device.
    virtual std::vector<DeviceInfo> list_devices() = 0;
    /// May be called concurrently for different devices.
    virtual std::unique_ptr<Device> open_device(const DeviceInfo& device_info) = 0;
};

/// A module exports `const BackendModule* linkmeter_backend()`.
struct BackendModule {
    /// Increment on every binary-incompatible change to this header, because sites rebuild modules
    /// separately from the executable.
    static constexpr int current_interface_version = 2;

    int interface_version;
    Backend* (*create_backend)();
};

}  // namespace linkmeter
