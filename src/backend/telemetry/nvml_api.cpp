#ifdef LINKMETER_HAS_NVML

#include "backend/telemetry/nvml_api.hpp"

namespace linkmeter {

std::vector<NvmlFieldValue> read_fields(const NvmlApi& nvml, nvmlDevice_t device,
                                        const std::vector<NvmlField>& fields) {
    std::vector<nvmlFieldValue_t> batch(fields.size());
    for (std::size_t i = 0; i < fields.size(); ++i) {
        batch[i].fieldId = fields[i].id;
        batch[i].scopeId = fields[i].link_index;
    }
    std::vector<NvmlFieldValue> values(fields.size());
    if (!fields.empty() &&
        nvml.is_success(nvml.get_field_values(device, static_cast<int>(batch.size()), batch.data()),
                        "read the link state and error counters")) {
        for (std::size_t i = 0; i < fields.size(); ++i) {
            const bool is_64_bit = batch[i].valueType == NVML_VALUE_TYPE_UNSIGNED_LONG ||
                                   batch[i].valueType == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
            if (nvml.is_success(batch[i].nvmlReturn, "read the link state and error counters")) {
                values[i] = is_64_bit ? batch[i].value.ullVal : batch[i].value.uiVal;
            }
        }
    }
    return values;
}

std::vector<nvmlProcessInfo_t> list_processes(const NvmlApi& nvml,
                                              const NvmlApi::ProcessListCall& list_function,
                                              nvmlDevice_t device, bool is_required) {
    constexpr unsigned spare_entry_count = 64;
    std::vector<nvmlProcessInfo_t> processes;
    unsigned process_count = 0;
    auto status = NVML_ERROR_INSUFFICIENT_SIZE;
    for (int attempt = 0; attempt < 2 && status == NVML_ERROR_INSUFFICIENT_SIZE; ++attempt) {
        process_count += spare_entry_count;
        processes.resize(process_count);
        status = list_function(device, &process_count, processes.data());
    }
    if (is_required) {
        nvml.check_status(status, "determine whether the GPU is in use");
    }
    processes.resize(nvml.is_success(status, "list the GPU processes") ? process_count : 0);
    return processes;
}

}  // namespace linkmeter

#endif
