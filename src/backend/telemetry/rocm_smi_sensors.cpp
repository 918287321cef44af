#ifdef LINKMETER_HAS_ROCM_SMI

#include <algorithm>
#include <filesystem>
#include <utility>

#include "backend/telemetry/rocm_smi_api.hpp"
#include "os/file_input.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// The ROCm SMI structs for clocks, link modes and throttling have changed layout between releases,
/// and the loaded release is known only at run time. Clocks are therefore read from amdgpu's hwmon
/// files, and link modes and throttling are left unknown.
class RocmSmiSensors final : public GpuSensors {
public:
    RocmSmiSensors(const RocmSmiApi& rocm_smi, std::uint32_t device_index, std::string bus_id)
        : rocm_smi_(&rocm_smi), device_index_(device_index), bus_id_(std::move(bus_id)) {}

    ErrorCounts read_error_counts() override {
        ErrorCounts counts;
        if (std::uint64_t replay_count = 0;
            rocm_smi_->get_replay_count(device_index_, &replay_count) == RSMI_STATUS_SUCCESS) {
            counts["pcie_replay"] = replay_count;
        }
        // rsmi_dev_xgmi_error_status is not used, because reading it clears the status.
        for (const auto& [prefix, block] :
             {std::pair<std::string, rsmi_gpu_block_t>{"ecc", RSMI_GPU_BLOCK_UMC},
              {"xgmi", RSMI_GPU_BLOCK_XGMI_WAFL}}) {
            rsmi_error_count_t errors{};
            if (rocm_smi_->get_error_counts(device_index_, block, &errors) == RSMI_STATUS_SUCCESS) {
                counts[prefix + "_correctable"] = errors.correctable_err;
                counts[prefix + "_uncorrectable"] = errors.uncorrectable_err;
            }
        }
        return counts;
    }

    GpuDriverStatus read_driver_status() override {
        GpuDriverStatus driver_status{
            .power_limit_watts = read_power_watts(rocm_smi_->get_power_limit, 0U),
            .default_power_limit_watts = read_power_watts(rocm_smi_->get_default_power_limit)};
        std::uint32_t page_count = 4096;
        std::vector<rsmi_retired_page_record_t> pages(page_count);
        if (rocm_smi_->get_retired_pages(device_index_, &page_count, pages.data()) ==
            RSMI_STATUS_SUCCESS) {
            pages.resize(page_count);
            const auto has_page_with_status = [&](rsmi_memory_page_status_t status) {
                return std::ranges::count(pages, status, &rsmi_retired_page_record_t::status) > 0;
            };
            driver_status.remapped_row_count = page_count;
            driver_status.is_remap_pending = has_page_with_status(RSMI_MEM_PAGE_STATUS_PENDING);
            driver_status.has_remap_failed =
                has_page_with_status(RSMI_MEM_PAGE_STATUS_UNRESERVABLE);
        }
        return driver_status;
    }

    GpuSensorSample read_sample() override {
        const auto average_watts = read_power_watts(rocm_smi_->get_average_power, 0U);
        return {.clock_mhz = read_clock_mhz("freq1_input"),
                .memory_clock_mhz = read_clock_mhz("freq2_input"),
                .temperature_celsius = read_temperature_celsius(),
                .power_watts =
                    average_watts ? average_watts : read_power_watts(rocm_smi_->get_socket_power)};
    }

    std::size_t count_compute_processes() override {
        return count_processes_by_device(*rocm_smi_, std::nullopt)[device_index_];
    }

private:
    std::optional<double> read_power_watts(const auto& smi_function, auto... arguments) const {
        std::uint64_t microwatts = 0;
        return smi_function(device_index_, arguments..., &microwatts) == RSMI_STATUS_SUCCESS
                   ? std::optional(static_cast<double>(microwatts) / 1e6)
                   : std::nullopt;
    }

    /// MI300 has only the junction sensor, and some older GPUs have only the edge sensor.
    [[nodiscard]] std::optional<double> read_temperature_celsius() const {
        for (const std::uint32_t sensor : {RSMI_TEMP_TYPE_JUNCTION, RSMI_TEMP_TYPE_EDGE}) {
            std::int64_t millidegrees = 0;
            if (rocm_smi_->get_temperature(device_index_, sensor, RSMI_TEMP_CURRENT,
                                           &millidegrees) == RSMI_STATUS_SUCCESS) {
                return static_cast<double>(millidegrees) / 1000;
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<double> read_clock_mhz(const char* file) const {
        std::error_code ignored_error;
        for (const auto& hwmon_directory : std::filesystem::directory_iterator(
                 "/sys/bus/pci/devices/" + bus_id_ + "/hwmon", ignored_error)) {
            if (const auto clock_hz =
                    parse_number<double>(read_system_file(hwmon_directory.path() / file))) {
                return *clock_hz / 1e6;
            }
        }
        return std::nullopt;
    }

    const RocmSmiApi* rocm_smi_;
    std::uint32_t device_index_;
    std::string bus_id_;
};

}  // namespace

std::map<std::uint32_t, std::size_t> count_processes_by_device(
    const RocmSmiApi& rocm_smi, std::optional<std::uint32_t> excluded_pid) {
    constexpr std::uint32_t max_entry_count = 4096;
    std::map<std::uint32_t, std::size_t> counts;
    std::vector<rsmi_process_info_t> processes(max_entry_count);
    std::uint32_t process_count = max_entry_count;
    processes.resize(rocm_smi.get_processes(processes.data(), &process_count) == RSMI_STATUS_SUCCESS
                         ? process_count
                         : 0);
    for (const auto& process : processes) {
        std::vector<std::uint32_t> device_indices(max_entry_count);
        std::uint32_t device_count = max_entry_count;
        if (process.process_id != excluded_pid &&
            rocm_smi.get_process_gpus(process.process_id, device_indices.data(), &device_count) ==
                RSMI_STATUS_SUCCESS) {
            device_indices.resize(std::min(device_count, max_entry_count));
            for (const auto device_index : device_indices) {
                ++counts[device_index];
            }
        }
    }
    return counts;
}

std::unique_ptr<GpuSensors> make_rocm_smi_sensors(const RocmSmiApi& rocm_smi,
                                                  std::uint32_t device_index,
                                                  const std::string& bus_id) {
    return std::make_unique<RocmSmiSensors>(rocm_smi, device_index, bus_id);
}

}  // namespace linkmeter

#endif
