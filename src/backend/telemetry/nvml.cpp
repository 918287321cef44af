#include "backend/telemetry/vendor_library.hpp"

#ifdef LINKMETER_HAS_NVML

#include <unistd.h>

#include <algorithm>
#include <array>

#include "backend/telemetry/nvml_api.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t nvml_max_idle_used_bytes = 200 * MiB;

class NvmlTelemetry final : public Telemetry {
public:
    explicit NvmlTelemetry(const std::string& library_file)
        : nvml_{.library = SharedLibrary(library_file)} {
        nvml_.check_status(nvml_.initialize(), "initialize");
    }

    std::string get_driver_version() override {
        std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
        nvml_.check_status(nvml_.get_driver_version(version.data(), version.size()),
                           "read the driver version");
        return version.data();
    }

    std::vector<GpuDescription> read_gpu_descriptions() override {
        unsigned device_count = 0;
        nvml_.check_status(nvml_.get_device_count(&device_count), "count the GPUs");
        std::vector<GpuDescription> gpu_descriptions;
        for (unsigned index = 0; index < device_count; ++index) {
            nvmlDevice_t device = nullptr;
            const auto open_status = nvml_.get_handle_by_index(index, &device);
            if (open_status == NVML_ERROR_NO_PERMISSION) {
                continue;  // allocated to another job
            }
            auto& gpu_description =
                gpu_descriptions.emplace_back(GpuDescription{.vendor = Vendor::nvidia});
            try {
                nvml_.check_status(open_status, "open the GPU");
                read_gpu_description(device, gpu_description);
            } catch (const GpuTelemetryError& failure) {
                gpu_description.error_message = failure.what();
                gpu_description.is_lost = failure.is_gpu_lost;
            }
        }
        return gpu_descriptions;
    }

    std::unique_ptr<GpuSensors> open_sensors(const std::string& bus_id,
                                             int nvlink_port_count) override {
        nvmlDevice_t device = nullptr;
        return nvml_.is_success(nvml_.get_handle_by_bus_id(bus_id.c_str(), &device), "open the GPU")
                   ? make_nvml_sensors(nvml_, device, nvlink_port_count)
                   : nullptr;
    }

private:
    std::string read_string(const auto& nvml_function, nvmlDevice_t device) const {
        std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE> buffer{};
        return nvml_.is_success(nvml_function(device, buffer.data(), buffer.size()),
                                "read the GPU name or identifiers")
                   ? buffer.data()
                   : "";
    }

    /// Returns zeros if the driver does not report reserved memory separately from used memory.
    nvmlMemory_v2_t read_memory_info(nvmlDevice_t device) const {
        nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
        return nvml_.is_success(nvml_.get_memory_info(device, &memory), "read the GPU memory usage")
                   ? memory
                   : nvmlMemory_v2_t{};
    }

    /// GPU utilization is not used, because it stays nonzero after linkmeter's own previous run.
    std::string describe_device_processes(nvmlDevice_t device,
                                          const nvmlMemory_v2_t& memory) const {
        const auto compute_processes =
            list_processes(nvml_, nvml_.get_compute_processes, device, memory.total == 0);
        const auto other_process_count =
            std::ranges::count_if(compute_processes, [](const nvmlProcessInfo_t& process) {
                return process.pid != static_cast<unsigned>(getpid());
            });
        const auto used_bytes =
            memory.total - std::min(memory.total, memory.free + memory.reserved);
        const bool has_unattributed_memory =
            compute_processes.empty() && used_bytes > nvml_max_idle_used_bytes &&
            list_processes(nvml_, nvml_.get_graphics_processes, device).empty();
        return describe_gpu_usage(other_process_count, has_unattributed_memory ? used_bytes : 0,
                                  nvml_max_idle_used_bytes);
    }

    bool is_mig_enabled(nvmlDevice_t device) const {
        unsigned current_mode = 0;
        unsigned pending_mode = 0;
        return nvml_.is_success(nvml_.get_mig_mode(device, &current_mode, &pending_mode),
                                "read the MIG mode") &&
               current_mode == NVML_DEVICE_MIG_ENABLE;
    }

    std::vector<GpuPartition> list_mig_instances(nvmlDevice_t device) const {
        unsigned max_instance_count = 0;
        nvml_.check_status(nvml_.get_max_mig_count(device, &max_instance_count),
                           "count the MIG instances");
        std::vector<GpuPartition> instances;
        for (unsigned instance_index = 0; instance_index < max_instance_count; ++instance_index) {
            nvmlDevice_t instance = nullptr;
            if (nvml_.is_success(nvml_.get_mig_handle(device, instance_index, &instance),
                                 "open a MIG instance")) {
                // The profile ends the name, as in "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
                const auto name = read_string(nvml_.get_name, instance);
                const auto profile_offset = name.find("MIG");
                const auto memory = read_memory_info(instance);
                instances.push_back(
                    {.name = name.substr(profile_offset == std::string::npos ? 0 : profile_offset),
                     .uuid = read_string(nvml_.get_uuid, instance),
                     .memory_bytes = memory.total,
                     .process_description = describe_device_processes(instance, memory)});
            }
        }
        return instances;
    }

    void read_gpu_description(nvmlDevice_t device, GpuDescription& gpu_description) const {
        nvmlPciInfo_t pci_info{};
        nvml_.check_status(nvml_.get_pci_info(device, &pci_info), "read the PCI bus id");
        gpu_description.bus_id = format_nvml_bus_id(pci_info);
        gpu_description.name = read_string(nvml_.get_name, device);
        gpu_description.uuid = read_string(nvml_.get_uuid, device);
        gpu_description.serial = read_string(nvml_.get_serial, device);
        gpu_description.firmware_version = read_string(nvml_.get_vbios_version, device);
        read_links(nvml_, device, gpu_description);

        const bool is_cache_coherent =
            gpu_description.links && std::ranges::count(*gpu_description.links, LinkPeerKind::host,
                                                        &GpuLinkDescription::peer_kind) > 0;
        if (unsigned numa_node_index = 0;
            is_cache_coherent && nvml_.is_success(nvml_.get_numa_node(device, &numa_node_index),
                                                  "read the NUMA node of the GPU memory")) {
            gpu_description.memory_numa_index = numa_node_index;
        }
        const auto memory = read_memory_info(device);
        gpu_description.memory_bytes = memory.total;
        if (is_mig_enabled(device)) {
            gpu_description.partitions = list_mig_instances(device);
            gpu_description.is_mig_without_instances = gpu_description.partitions.empty();
            gpu_description.error_message = gpu_description.is_mig_without_instances
                                                ? "MIG is enabled, but the GPU has no MIG instance"
                                                : "";
        } else {
            // Linux also keeps its page cache in the memory of a cache-coherent GPU, so the used
            // memory of such a GPU does not indicate another process.
            gpu_description.process_description =
                describe_device_processes(device, is_cache_coherent ? nvmlMemory_v2_t{} : memory);
        }
    }

    NvmlApi nvml_;
};

}  // namespace

std::string find_nvml_library() {
    constexpr const char* library_file = "libnvidia-ml.so.1";
    const SharedLibrary library(library_file);
    return library_file;
}

std::unique_ptr<Telemetry> open_nvml(const std::string& library_file) {
    return std::make_unique<NvmlTelemetry>(library_file);
}

}  // namespace linkmeter

#else

namespace linkmeter {

constexpr const char* missing_nvml_header = "linkmeter was built without nvml.h";

std::string find_nvml_library() {
    throw std::runtime_error(missing_nvml_header);
}

std::unique_ptr<Telemetry> open_nvml(const std::string& /*library_file*/) {
    throw std::runtime_error(missing_nvml_header);
}

}  // namespace linkmeter

#endif
