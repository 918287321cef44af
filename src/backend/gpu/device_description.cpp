#include "backend/gpu/device_description.hpp"

#include <array>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "backend/gpu/peaks.hpp"
#include "backend/gpu/runtime_api.hpp"

namespace linkmeter::gpu {
namespace {

std::string format_device_label(int ordinal) {
    return "device " + std::to_string(ordinal);
}

Properties get_device_properties(int ordinal) {
    Properties properties{};
    check_status(GPU(GetDeviceProperties)(&properties, ordinal), "reading the properties of",
                 format_device_label(ordinal));
    return properties;
}

#ifdef LINKMETER_HIP

void add_vendor_details(DeviceInfo& info, const Properties& properties) {
    // `target` is the architecture followed by its features, such as "gfx90a:sramecc+:xnack-".
    const std::string target = properties.gcnArchName;
    auto& spec = info.spec;
    spec.architecture = target.substr(0, target.find(':'));
    spec.has_xnack = target.find("xnack") != std::string::npos;
    spec.shared_bytes_per_sm = properties.maxSharedMemoryPerMultiProcessor;
    spec.clock_mhz = properties.clockRate / 1e3;
    spec.memory_clock_mhz = properties.memoryClockRate / 1e3;
    set_theoretical_peaks(spec, get_amd_throughput(spec.architecture));

    hipUUID uuid{};
    check_status(hipDeviceGetUuid(&uuid, info.ordinal), "reading the UUID of",
                 format_device_label(info.ordinal));
    // HIP returns the UUID as hex digits.
    info.uuid = std::string(uuid.bytes, strnlen(uuid.bytes, sizeof(uuid.bytes)));
}

#else

std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    for (const unsigned char byte : bytes) {
        hex += {digits[byte / 16], digits[byte % 16]};
    }
    return hex;
}

void add_vendor_details(DeviceInfo& info, const Properties& properties) {
    // CUDA 13 removed the clock rates and the FP32-to-FP64 ratio from cudaDeviceProp.
    const auto get_attribute = [&](cudaDeviceAttr attribute_id) {
        int value = 0;
        check_status(cudaDeviceGetAttribute(&value, attribute_id, info.ordinal),
                     "reading an attribute of", format_device_label(info.ordinal));
        return value;
    };
    const int compute_capability = (10 * properties.major) + properties.minor;
    auto& spec = info.spec;
    spec.architecture = "sm_" + std::to_string(compute_capability);
    spec.blocks_per_sm = properties.maxBlocksPerMultiProcessor;
    spec.registers_per_sm = properties.regsPerMultiprocessor;
    spec.shared_bytes_per_sm = properties.sharedMemPerMultiprocessor;
    spec.copy_engine_count = properties.asyncEngineCount;
    spec.clock_mhz = get_attribute(cudaDevAttrClockRate) / 1e3;
    spec.memory_clock_mhz = get_attribute(cudaDevAttrMemoryClockRate) / 1e3;
    set_theoretical_peaks(
        spec, get_nvidia_throughput(compute_capability,
                                    get_attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
                                    properties.integrated != 0));
    info.uuid = to_hex({properties.uuid.bytes, sizeof(properties.uuid.bytes)});
}

#endif

}  // namespace

DeviceInfo describe_device(int ordinal) {
    const auto properties = get_device_properties(ordinal);
    // Partitions of one GPU differ in the PCI function number; all are reported as function 0.
    std::array<char, 32> bus_id{};
    std::snprintf(bus_id.data(), bus_id.size(), "%04x:%02x:%02x.0", properties.pciDomainID,
                  properties.pciBusID, properties.pciDeviceID);
    DeviceInfo info{.ordinal = ordinal,
                    .bus_id = bus_id.data(),
                    .name = properties.name,
                    .spec = {.sm_count = properties.multiProcessorCount,
                             .threads_per_sm = properties.maxThreadsPerMultiProcessor,
                             .l2_bytes = static_cast<std::size_t>(properties.l2CacheSize),
                             .memory_bytes = properties.totalGlobalMem,
                             .memory_bus_bits = properties.memoryBusWidth}};
    add_vendor_details(info, properties);
    return info;
}

UnifiedMemorySupport describe_unified_memory_support(int ordinal) {
    const auto properties = get_device_properties(ordinal);
    UnifiedMemorySupport support{.has_managed_memory = properties.managedMemory != 0 &&
                                                       properties.concurrentManagedAccess != 0};
    if (properties.pageableMemoryAccess != 0) {
        support.system_memory_mechanism =
            properties.pageableMemoryAccessUsesHostPageTables != 0 ? "ATS" : "HMM";
    }
#ifdef LINKMETER_HIP
    // Without XNACK, a kernel that accesses an unmapped page terminates the process.
    support.is_xnack_enabled =
        std::string_view(properties.gcnArchName).find("xnack+") != std::string::npos;
    support.system_memory_mechanism =
        *support.is_xnack_enabled && !support.system_memory_mechanism.empty() ? "HMM" : "";
#endif
    return support;
}

std::string format_runtime_version() {
#ifdef LINKMETER_HIP
    constexpr std::array version{HIP_VERSION_MAJOR, HIP_VERSION_MINOR};
#else
    constexpr std::array version{CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10};
#endif
    return std::string(runtime_name) + " " + std::to_string(version[0]) + "." +
           std::to_string(version[1]);
}

}  // namespace linkmeter::gpu
