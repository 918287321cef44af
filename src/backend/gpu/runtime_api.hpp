#pragma once

// The CUDA and HIP APIs differ mostly in their prefix. This header holds the other differences,
// except those of device properties (device_description.cpp).

#ifdef LINKMETER_HIP
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#endif

#include <cstddef>
#include <stdexcept>
#include <string>

namespace linkmeter::gpu {

using Error = GPU(Error_t);
using StreamHandle = GPU(Stream_t);
using EventHandle = GPU(Event_t);

#ifdef LINKMETER_HIP

inline constexpr const char* runtime_name = "HIP";
using Properties = hipDeviceProp_t;
using PointerAttributes = hipPointerAttribute_t;
/// Without a system-scope release, an event can be timestamped before writes to a peer complete.
inline constexpr unsigned event_flags = hipEventReleaseToSystem;
/// A running kernel observes host writes only in coherent memory.
inline constexpr unsigned gate_memory_flags = hipHostMallocCoherent;
/// By default HIP allocates near the device and ignores the calling thread's NUMA node.
inline constexpr unsigned pinned_flags = hipHostMallocNumaUser;
inline constexpr unsigned write_combined_flags = pinned_flags | hipHostMallocWriteCombined;
/// HIP copies directly between P2P-capable devices even if P2P access is not enabled.
inline constexpr bool is_peer_access_required_for_direct_copy = false;
/// ROCr runs a copy on the source GPU's copy engine, even if the stream is the destination GPU's.
inline constexpr bool is_engine_pull_supported = false;
/// With hipMemcpyDefault, ROCm 5.6 to 6.0 add a pinned pointer's offset twice in a 2-D copy.
inline constexpr auto strided_copy_kind = hipMemcpyDeviceToDevice;

constexpr bool is_too_many_peers_error(Error /*error*/) {
    return false;
}

inline Error allocate_pinned(void** data, std::size_t bytes, unsigned flags) {
    return hipHostMalloc(data, bytes, flags | hipHostMallocPortable | hipHostMallocMapped);
}
inline Error free_pinned(void* data) {
    return hipHostFree(data);
}

#else

inline constexpr const char* runtime_name = "CUDA";
using Properties = cudaDeviceProp;
using PointerAttributes = cudaPointerAttributes;
inline constexpr unsigned event_flags = cudaEventDefault;
inline constexpr unsigned gate_memory_flags = cudaHostAllocDefault;
inline constexpr unsigned pinned_flags = cudaHostAllocDefault;
inline constexpr unsigned write_combined_flags = cudaHostAllocWriteCombined;
inline constexpr bool is_peer_access_required_for_direct_copy = true;
inline constexpr bool is_engine_pull_supported = true;
inline constexpr auto strided_copy_kind = cudaMemcpyDefault;

constexpr bool is_too_many_peers_error(Error error) {
    return error == cudaErrorTooManyPeers;
}

inline Error allocate_pinned(void** data, std::size_t bytes, unsigned flags) {
    return cudaHostAlloc(data, bytes, flags | cudaHostAllocPortable | cudaHostAllocMapped);
}
inline Error free_pinned(void* data) {
    return cudaFreeHost(data);
}

#endif

inline constexpr int host_ordinal = GPU(CpuDeviceId);

// CUDA 13 identifies a managed memory location by a struct instead of an ordinal.
#if !defined(LINKMETER_HIP) && CUDART_VERSION >= 13000
inline cudaMemLocation make_memory_location(int ordinal) {
    cudaMemLocation memory_location{};
    memory_location.type =
        ordinal == host_ordinal ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    memory_location.id = ordinal == host_ordinal ? 0 : ordinal;
    return memory_location;
}
inline Error prefetch_to_ordinal(int ordinal, void* data, std::size_t bytes, StreamHandle stream) {
    return cudaMemPrefetchAsync(data, bytes, make_memory_location(ordinal), 0, stream);
}
#else
inline int make_memory_location(int ordinal) {
    return ordinal;
}
inline Error prefetch_to_ordinal(int ordinal, void* data, std::size_t bytes, StreamHandle stream) {
    return GPU(MemPrefetchAsync)(data, bytes, ordinal, stream);
}
#endif

/// Clears the runtime's last error, for clean-up code and for expected errors. Otherwise the
/// runtime would report the error again after the next kernel launch.
inline void clear_error(Error error) {
    if (error != GPU(Success)) {
        static_cast<void>(GPU(GetLastError)());
    }
}

inline void check_status(Error error, const char* operation, const std::string& device_label) {
    if (error != GPU(Success)) {
        clear_error(error);
        throw std::runtime_error(std::string(operation) + " " + device_label + ": " +
                                 GPU(GetErrorString)(error) + " (" + runtime_name + " error " +
                                 std::to_string(error) + ")");
    }
}

}  // namespace linkmeter::gpu
