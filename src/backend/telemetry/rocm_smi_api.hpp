#pragma once

#include <rocm_smi/rocm_smi.h>

#include <cstdint>
#include <map>
#include <optional>

#include "backend/telemetry/vendor_library.hpp"

namespace linkmeter {

/// The ROCm SMI functions that linkmeter calls.
struct RocmSmiApi {
    template <class Function>
    using OptionalCall = OptionalFunction<Function, RSMI_STATUS_NOT_SUPPORTED>;

    SharedLibrary library;

// NOLINTBEGIN(bugprone-macro-parentheses): the macro declares the member
#define SMI_CALL(member, function) \
    OptionalCall<decltype(function)> member { library, #function }
    SMI_CALL(initialize, rsmi_init);
    SMI_CALL(get_status_string, rsmi_status_string);
    SMI_CALL(get_version, rsmi_version_str_get);
    SMI_CALL(get_device_count, rsmi_num_monitor_devices);
    SMI_CALL(get_pci_id, rsmi_dev_pci_id_get);
    SMI_CALL(get_name, rsmi_dev_name_get);
    SMI_CALL(get_unique_id, rsmi_dev_unique_id_get);
    SMI_CALL(get_serial, rsmi_dev_serial_number_get);
    SMI_CALL(get_vbios_version, rsmi_dev_vbios_version_get);
    SMI_CALL(get_total_memory, rsmi_dev_memory_total_get);
    SMI_CALL(get_used_memory, rsmi_dev_memory_usage_get);
    SMI_CALL(get_processes, rsmi_compute_process_info_get);
    SMI_CALL(get_process_gpus, rsmi_compute_process_gpus_get);
    SMI_CALL(get_link_type, rsmi_topo_get_link_type);
    SMI_CALL(get_link_bandwidth, rsmi_minmax_bandwidth_get);
    SMI_CALL(get_replay_count, rsmi_dev_pci_replay_counter_get);
    SMI_CALL(get_error_counts, rsmi_dev_ecc_count_get);
    SMI_CALL(get_retired_pages, rsmi_dev_memory_reserved_pages_get);
    SMI_CALL(get_temperature, rsmi_dev_temp_metric_get);
    SMI_CALL(get_average_power, rsmi_dev_power_ave_get);
    SMI_CALL(get_power_limit, rsmi_dev_power_cap_get);
    SMI_CALL(get_default_power_limit, rsmi_dev_power_cap_default_get);
#undef SMI_CALL
    // NOLINTEND(bugprone-macro-parentheses)
    // MI300 reports only socket power, whose function rocm_smi.h declares only since ROCm 6.
    OptionalCall<rsmi_status_t(std::uint32_t, std::uint64_t*)> get_socket_power{
        library, "rsmi_dev_current_socket_power_get"};
};

/// Counts the processes that have queues on each device, except `excluded_pid`.
std::map<std::uint32_t, std::size_t> count_processes_by_device(
    const RocmSmiApi& rocm_smi, std::optional<std::uint32_t> excluded_pid);

std::unique_ptr<GpuSensors> make_rocm_smi_sensors(const RocmSmiApi& rocm_smi,
                                                  std::uint32_t device_index,
                                                  const std::string& bus_id);

}  // namespace linkmeter
