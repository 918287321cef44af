#include "backend/runtime_registry.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "backend/telemetry/vendor_library.hpp"
#include "util/enum_names.hpp"

namespace linkmeter {

std::span<const RuntimeDescriptor> list_runtimes() {
    static const std::array runtimes{
        RuntimeDescriptor{.id = RuntimeId::cuda,
                          .vendor = Vendor::nvidia,
                          .name = "CUDA",
                          .vendor_name = "NVIDIA",
                          .module_file = "liblinkmeter-cuda.so",
                          .driver_library = "libcuda.so.1",
                          .kernel_driver = "nvidia",
                          .device_files = {"/dev/nvidiactl", "/dev/dxg"},
                          .visibility_variables = {"CUDA_VISIBLE_DEVICES"},
                          .queue_count_variable = "CUDA_DEVICE_MAX_CONNECTIONS",
                          .launch_blocking_variables = {"CUDA_LAUNCH_BLOCKING",
                                                        "CUDA_DEVICE_MAX_COPY_CONNECTIONS"},
                          .telemetry_library_name = "NVML",
                          .find_telemetry_library = find_nvml_library,
                          .open_telemetry = open_nvml,
                          .capabilities = {.has_mig = true, .has_xid_log = true}},
        RuntimeDescriptor{
            .id = RuntimeId::hip,
            .vendor = Vendor::amd,
            .name = "HIP",
            .vendor_name = "AMD",
            .module_file = "liblinkmeter-hip.so",
            .kernel_driver = "amdgpu",
            .device_files = {"/dev/kfd"},
            .visibility_variables = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                     "ROCR_VISIBLE_DEVICES"},
            .driver_visibility_variable = "ROCR_VISIBLE_DEVICES",
            .queue_count_variable = "GPU_MAX_HW_QUEUES",
            .reserved_queue_count = 2,  // HIP's default stream occupies a queue
            .launch_blocking_variables = {"HIP_LAUNCH_BLOCKING", "AMD_SERIALIZE_KERNEL",
                                          "AMD_SERIALIZE_COPY"},
            .xnack_variable = "HSA_XNACK",
            .telemetry_library_name = "ROCm SMI",
            .find_telemetry_library = find_rocm_smi_library,
            .open_telemetry = open_rocm_smi}};
    return runtimes;
}

const RuntimeDescriptor* find_runtime(Vendor vendor) {
    const auto runtimes = list_runtimes();
    const auto runtime = std::ranges::find(runtimes, vendor, &RuntimeDescriptor::vendor);
    return runtime != runtimes.end() ? &*runtime : nullptr;
}

const RuntimeDescriptor& get_runtime(Vendor vendor) {
    const auto* runtime = find_runtime(vendor);
    if (runtime == nullptr) {
        throw std::invalid_argument("no GPU runtime supports vendor '" + get_name(vendor) + "'");
    }
    return *runtime;
}

RuntimeCapabilities get_runtime_capabilities(Vendor vendor) {
    const auto* runtime = find_runtime(vendor);
    return runtime != nullptr ? runtime->capabilities : RuntimeCapabilities{};
}

bool has_mig_instances(const Gpu& gpu) {
    return get_runtime_capabilities(gpu.vendor).has_mig && !gpu.partitions.empty();
}

}  // namespace linkmeter
