#ifdef LINKMETER_HAS_ROCM_SMI

#include "tests/backend/telemetry/fake_rocm_smi.hpp"

#include <rocm_smi/rocm_smi.h>

#include <type_traits>

std::vector<FakeRocmDevice>& get_fake_rocm_devices() {
    static std::vector<FakeRocmDevice> devices;
    return devices;
}

namespace {

template <class T>
rsmi_status_t write_rocm_output(std::type_identity_t<T> value, T* output) {
    *output = value;
    return RSMI_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
rsmi_status_t rsmi_init(uint64_t) {
    return RSMI_STATUS_SUCCESS;
}
rsmi_status_t rsmi_status_string(rsmi_status_t, const char** text) {
    return write_rocm_output("no file", text);
}
rsmi_status_t rsmi_num_monitor_devices(uint32_t* count) {
    return write_rocm_output(get_fake_rocm_devices().size(), count);
}
rsmi_status_t rsmi_dev_pci_id_get(uint32_t device_index, uint64_t* id) {
    *id = get_fake_rocm_devices().at(device_index).encoded_bus_id;
    return *id != 0 ? RSMI_STATUS_SUCCESS : RSMI_STATUS_FILE_ERROR;
}
rsmi_status_t rsmi_dev_unique_id_get(uint32_t device_index, uint64_t* id) {
    return write_rocm_output(0xAB00 + device_index, id);
}
rsmi_status_t rsmi_dev_memory_usage_get(uint32_t device_index, rsmi_memory_type_t,
                                        uint64_t* used_bytes) {
    return write_rocm_output(get_fake_rocm_devices().at(device_index).used_bytes, used_bytes);
}
rsmi_status_t rsmi_compute_process_info_get(rsmi_process_info_t* processes, uint32_t* count) {
    processes[0] = {.process_id = 0};
    return write_rocm_output(1, count);
}
rsmi_status_t rsmi_compute_process_gpus_get(uint32_t, uint32_t* device_indices, uint32_t* count) {
    *count = 0;
    for (uint32_t device_index = 0; device_index < get_fake_rocm_devices().size(); ++device_index) {
        if (get_fake_rocm_devices()[device_index].has_process) {
            device_indices[(*count)++] = device_index;
        }
    }
    return RSMI_STATUS_SUCCESS;
}
rsmi_status_t rsmi_topo_get_link_type(uint32_t, uint32_t, uint64_t* hop_count,
                                      RSMI_IO_LINK_TYPE* type) {
    *hop_count = 1;
    return write_rocm_output(RSMI_IOLINK_TYPE_XGMI, type);
}
rsmi_status_t rsmi_minmax_bandwidth_get(uint32_t source_index, uint32_t destination_index,
                                        uint64_t* min_bandwidth, uint64_t* max_bandwidth) {
    const int link_count =
        get_fake_rocm_devices().at(source_index).link_count_by_peer[destination_index];
    *min_bandwidth = link_count > 0 ? 50000 : 0;
    return write_rocm_output(50000 * link_count, max_bandwidth);
}
rsmi_status_t rsmi_dev_ecc_count_get(uint32_t, rsmi_gpu_block_t block, rsmi_error_count_t* errors) {
    return block == RSMI_GPU_BLOCK_UMC
               ? write_rocm_output({.correctable_err = 4, .uncorrectable_err = 1}, errors)
               : RSMI_STATUS_NOT_SUPPORTED;
}
rsmi_status_t rsmi_dev_temp_metric_get(uint32_t, uint32_t sensor, rsmi_temperature_metric_t,
                                       int64_t* millidegrees) {
    return sensor == RSMI_TEMP_TYPE_EDGE ? write_rocm_output(41500, millidegrees)
                                         : RSMI_STATUS_NOT_SUPPORTED;
}
rsmi_status_t rsmi_dev_power_cap_get(uint32_t, uint32_t, uint64_t* microwatts) {
    return write_rocm_output(560'000'000, microwatts);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
