#include "backend/telemetry/vendor_library.hpp"

#ifdef LINKMETER_HAS_ROCM_SMI

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "backend/telemetry/rocm_smi_api.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

// The driver uses several hundred MiB of an idle GPU and does not report that amount separately.
constexpr std::size_t rocm_max_idle_used_bytes = 1 * GiB;

/// ROCm SMI lists each compute partition of a physical GPU as a separate device.
struct PhysicalAmdGpu {
    std::string bus_id;
    std::vector<std::uint32_t> device_indices;
};

class RocmSmiTelemetry final : public Telemetry {
public:
    explicit RocmSmiTelemetry(const std::string& library_file)
        : rocm_smi_{.library = SharedLibrary(library_file)} {
        check_status(rocm_smi_.initialize(0), "initialize");
    }

    std::string get_driver_version() override {
        return read_string([&](char* buffer, std::uint32_t size) {
            return rocm_smi_.get_version(RSMI_SW_COMP_DRIVER, buffer, size);
        });
    }

    std::vector<GpuDescription> read_gpu_descriptions() override {
        std::uint32_t device_count = 0;
        check_status(rocm_smi_.get_device_count(&device_count), "count the GPUs");
        std::vector<GpuDescription> gpu_descriptions;
        std::vector<PhysicalAmdGpu> physical_gpus;
        for (std::uint32_t device_index = 0; device_index < device_count; ++device_index) {
            try {
                add_to_physical_gpu(physical_gpus, device_index);
            } catch (const GpuTelemetryError& failure) {
                gpu_descriptions.push_back(
                    {.vendor = Vendor::amd, .error_message = failure.what()});
            }
        }
        auto process_counts = count_processes_by_device(rocm_smi_, getpid());
        for (const auto& physical_gpu : physical_gpus) {
            gpu_descriptions.push_back(describe_gpu(physical_gpu, process_counts));
            gpu_descriptions.back().links = read_xgmi_links(physical_gpu, physical_gpus);
        }
        return gpu_descriptions;
    }

    std::unique_ptr<GpuSensors> open_sensors(const std::string& bus_id,
                                             int /*nvlink_port_count*/) override {
        std::uint32_t device_count = 0;
        rocm_smi_.get_device_count(&device_count);
        for (std::uint32_t device_index = 0; device_index < device_count; ++device_index) {
            if (std::uint64_t encoded_bus_id = 0;
                rocm_smi_.get_pci_id(device_index, &encoded_bus_id) == RSMI_STATUS_SUCCESS &&
                format_physical_bus_id(encoded_bus_id) == bus_id) {
                return make_rocm_smi_sensors(rocm_smi_, device_index, bus_id);
            }
        }
        return nullptr;
    }

private:
    void check_status(rsmi_status_t status, const char* operation) const {
        if (status != RSMI_STATUS_SUCCESS) {
            const char* message = "unknown error";
            rocm_smi_.get_status_string(status, &message);
            throw GpuTelemetryError(fmt::format("ROCm SMI could not {}: {}", operation, message),
                                    false);
        }
    }

    static std::string read_string(const auto& smi_function) {
        std::array<char, 256> buffer{};
        return smi_function(buffer.data(), buffer.size() - 1) == RSMI_STATUS_SUCCESS ? buffer.data()
                                                                                     : "";
    }

    static std::string read_string(const auto& smi_function, std::uint32_t device_index) {
        return read_string([&](char* buffer, std::uint32_t size) {
            return smi_function(device_index, buffer, size);
        });
    }

    static std::size_t read_vram_bytes(const auto& smi_function, std::uint32_t device_index) {
        std::uint64_t bytes = 0;
        return smi_function(device_index, RSMI_MEM_TYPE_VRAM, &bytes) == RSMI_STATUS_SUCCESS ? bytes
                                                                                             : 0;
    }

    /// Returns the physical GPU's bus id by dropping the partition index, which is in bits 28 to 31
    /// of `encoded_bus_id`, or in the PCI function number with older drivers.
    static std::string format_physical_bus_id(std::uint64_t encoded_bus_id) {
        return format_bus_id(encoded_bus_id >> 32U, (encoded_bus_id >> 8U) & 0xFFU,
                             (encoded_bus_id >> 3U) & 0x1FU, 0);
    }

    void add_to_physical_gpu(std::vector<PhysicalAmdGpu>& physical_gpus,
                             std::uint32_t device_index) const {
        std::uint64_t encoded_bus_id = 0;
        check_status(rocm_smi_.get_pci_id(device_index, &encoded_bus_id), "read the PCI bus id");
        const auto bus_id = format_physical_bus_id(encoded_bus_id);
        const auto existing_gpu = std::ranges::find(physical_gpus, bus_id, &PhysicalAmdGpu::bus_id);
        (existing_gpu != physical_gpus.end()
             ? *existing_gpu
             : physical_gpus.emplace_back(PhysicalAmdGpu{.bus_id = bus_id}))
            .device_indices.push_back(device_index);
    }

    [[nodiscard]] GpuPartition describe_partition(std::uint32_t device_index,
                                                  std::size_t process_count) const {
        std::uint64_t unique_id = 0;
        const bool has_unique_id =
            rocm_smi_.get_unique_id(device_index, &unique_id) == RSMI_STATUS_SUCCESS;
        return {.uuid = has_unique_id ? fmt::format("GPU-{:016x}", unique_id) : "",
                .memory_bytes = read_vram_bytes(rocm_smi_.get_total_memory, device_index),
                .process_description = describe_gpu_usage(
                    process_count, read_vram_bytes(rocm_smi_.get_used_memory, device_index),
                    rocm_max_idle_used_bytes)};
    }

    [[nodiscard]] GpuDescription describe_gpu(
        const PhysicalAmdGpu& physical_gpu,
        std::map<std::uint32_t, std::size_t>& process_counts) const {
        const auto first_device_index = physical_gpu.device_indices.front();
        const auto first_partition =
            describe_partition(first_device_index, process_counts[first_device_index]);
        const auto name = read_string(rocm_smi_.get_name, first_device_index);
        // For an unknown model, ROCm SMI returns the PCI device id as the name.
        GpuDescription gpu_description{
            .bus_id = physical_gpu.bus_id,
            .name = name.starts_with("0x") ? "" : name,
            .uuid = first_partition.uuid,
            .vendor = Vendor::amd,
            .serial = read_string(rocm_smi_.get_serial, first_device_index),
            .firmware_version = read_string(rocm_smi_.get_vbios_version, first_device_index)};
        if (physical_gpu.device_indices.size() == 1) {
            gpu_description.process_description = first_partition.process_description;
            gpu_description.memory_bytes = first_partition.memory_bytes;
            return gpu_description;
        }
        for (const auto device_index : physical_gpu.device_indices) {
            gpu_description.partitions.push_back(
                describe_partition(device_index, process_counts[device_index]));
            gpu_description.partitions.back().name =
                fmt::format("partition {}", gpu_description.partitions.size() - 1);
        }
        return gpu_description;
    }

    /// Every GPU pair in an xGMI hive (a set of GPUs joined by xGMI) has the xGMI link type, but
    /// only directly connected pairs have a bandwidth. `min_bandwidth` is the MB/s of one link, and
    /// `max_bandwidth` is the MB/s of all links between the pair.
    [[nodiscard]] std::optional<std::vector<GpuLinkDescription>> read_xgmi_links(
        const PhysicalAmdGpu& physical_gpu,
        const std::vector<PhysicalAmdGpu>& physical_gpus) const {
        std::vector<GpuLinkDescription> links;
        bool has_unreadable_link = false;
        for (const auto& peer : physical_gpus) {
            const auto source_index = physical_gpu.device_indices.front();
            const auto destination_index = peer.device_indices.front();
            if (source_index == destination_index) {
                continue;
            }
            std::uint64_t hop_count = 0;
            std::uint64_t min_bandwidth = 0;
            std::uint64_t max_bandwidth = 0;
            auto link_type = RSMI_IOLINK_TYPE_UNDEFINED;
            const bool has_link_type =
                rocm_smi_.get_link_type(source_index, destination_index, &hop_count, &link_type) ==
                RSMI_STATUS_SUCCESS;
            if (has_link_type && link_type == RSMI_IOLINK_TYPE_XGMI &&
                rocm_smi_.get_link_bandwidth(source_index, destination_index, &min_bandwidth,
                                             &max_bandwidth) == RSMI_STATUS_SUCCESS &&
                min_bandwidth > 0) {
                links.push_back({.kind = LinkKind::xgmi,
                                 .peer_bus_id = peer.bus_id,
                                 .link_count = static_cast<int>(max_bandwidth / min_bandwidth),
                                 .peak_bandwidth = static_cast<double>(max_bandwidth) / 1000});
            } else {
                has_unreadable_link |= !has_link_type || link_type == RSMI_IOLINK_TYPE_XGMI;
            }
        }
        return links.empty() && has_unreadable_link ? std::nullopt : std::optional(links);
    }

    RocmSmiApi rocm_smi_;
};

}  // namespace

std::string find_rocm_smi_library() {
    // The library's major version has been 5, 6, 7 and then 1 in successive ROCm releases, and ROCm
    // is often not on the library search path.
    for (const char* library_file :
         {"librocm_smi64.so.1", "librocm_smi64.so.7", "librocm_smi64.so.6", "librocm_smi64.so.5",
          "/opt/rocm/lib/librocm_smi64.so"}) {
        try {
            const SharedLibrary library(library_file);
        } catch (const std::runtime_error&) {
            continue;
        }
        return library_file;
    }
    constexpr const char* unversioned_file = "librocm_smi64.so";
    const SharedLibrary library(unversioned_file);
    return unversioned_file;
}

std::unique_ptr<Telemetry> open_rocm_smi(const std::string& library_file) {
    return std::make_unique<RocmSmiTelemetry>(library_file);
}

}  // namespace linkmeter

#else

namespace linkmeter {

constexpr const char* missing_rocm_smi_header = "linkmeter was built without rocm_smi.h";

std::string find_rocm_smi_library() {
    throw std::runtime_error(missing_rocm_smi_header);
}

std::unique_ptr<Telemetry> open_rocm_smi(const std::string& /*library_file*/) {
    throw std::runtime_error(missing_rocm_smi_header);
}

}  // namespace linkmeter

#endif
