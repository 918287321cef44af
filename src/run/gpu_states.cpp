#include "run/gpu_states.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/component_id.hpp"
#include "topology/gpu_descriptions.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Converts "GPU-E643DBA0-B454-..." to "e643dba0b454...".
std::string normalize_uuid(const std::string& uuid) {
    auto digits = to_lower_case(uuid);
    digits.erase(0, digits.starts_with("gpu-") || digits.starts_with("mig-") ? 4 : 0);
    std::erase(digits, '-');
    return digits;
}

bool matches_bus_id(const Gpu& gpu, const std::string& selector) {
    // nvidia-smi prints an eight-digit PCI domain, and lspci omits domain 0.
    const auto bus_id =
        to_lower_case(selector) + (selector.find('.') == std::string::npos ? ".0" : "");
    return bus_id == gpu.bus_id || bus_id == "0000" + gpu.bus_id || "0000:" + bus_id == gpu.bus_id;
}

void set_state(Gpu& gpu, GpuState state, const Reason& reason) {
    gpu.state = state;
    gpu.reason = reason;
}

/// Without telemetry, only a device name such as "NVIDIA A100 MIG 3g.20gb" identifies a MIG
/// instance.
constexpr std::string_view mig_name_marker = " MIG ";

void apply_device_info(Gpu& gpu, const DeviceInfo& device,
                       const std::vector<std::string>& isolated_devices) {
    gpu.ordinal = device.ordinal;
    gpu.spec = device.spec;
    gpu.name = gpu.name.empty() ? device.name : gpu.name;
    if (const auto marker_offset = device.name.find(mig_name_marker);
        marker_offset != std::string::npos && gpu.partitions.empty()) {
        gpu.partitions.push_back(
            {.name = device.name.substr(marker_offset + mig_name_marker.size())});
    }
    // NVIDIA does not guarantee that the runtime reports the UUID of the MIG instance rather than
    // that of the physical GPU.
    const auto instance = std::ranges::find_if(gpu.partitions, [&](const GpuPartition& partition) {
        return normalize_uuid(partition.uuid) == device.uuid ||
               std::ranges::count(isolated_devices, partition.uuid) > 0;
    });
    auto process_description =
        instance != gpu.partitions.end() ? instance->process_description : gpu.process_description;
    if (instance == gpu.partitions.end()) {
        // The runtime's device matches no known instance, so the GPU is busy if any instance is.
        for (const auto& partition : gpu.partitions) {
            process_description =
                process_description.empty() ? partition.process_description : process_description;
        }
    }
    if (process_description.empty()) {
        set_state(gpu, GpuState::measurable, {});
    } else {
        set_state(gpu, GpuState::busy, make_busy_reason(process_description));
    }
}

/// Sets the state of a GPU that the runtime omits because it lists a MIG instance of another GPU.
void mark_hidden_by_mig(Gpu& gpu) {
    if (const auto process_description = describe_blocking_gpu_processes(gpu);
        process_description.empty()) {
        set_state(gpu, GpuState::not_granted, make_hidden_by_mig_reason());
    } else {
        set_state(gpu, GpuState::busy, make_busy_reason(process_description));
    }
}

/// Whether the job's device list explains why the runtime omits `gpu`. The list is no explanation
/// if it names the GPU's UUID, or if it has enough valid entries to cover both the runtime's
/// devices and all `absent_gpu_count` omitted GPUs. `bus_gpu_count` is the vendor's GPU count on
/// the PCI bus.
bool is_excluded_by_visible_devices(const Gpu& gpu, const RuntimeStatus& runtime,
                                    std::size_t bus_gpu_count, std::size_t absent_gpu_count) {
    if (!runtime.job_device_list) {
        return false;
    }
    std::set<std::string> valid_entries;
    for (const auto& entry : runtime.job_device_list->entries) {
        const auto ordinal = parse_number<std::size_t>(entry);
        if (!ordinal && has_uuid_prefix(gpu, entry)) {
            return false;
        }
        // Runtimes stop parsing at the first invalid entry.
        if (ordinal ? *ordinal >= bus_gpu_count
                    : !entry.starts_with("GPU-") && !entry.starts_with("MIG-")) {
            break;
        }
        valid_entries.insert(entry);
    }
    // If the runtime lists no device, any valid entry may be a GPU that failed to initialize, so
    // only a list without valid entries explains the omission.
    if (runtime.devices.empty()) {
        return valid_entries.empty();
    }
    // A list of only UUIDs that does not name this GPU excludes it, provided that the GPU's UUID is
    // known. Otherwise the entries are counted, which is less reliable, because several entries may
    // be MIG instances of one GPU.
    const bool has_only_uuids = std::ranges::none_of(valid_entries, [](const auto& entry) {
        return parse_number<std::size_t>(entry).has_value();
    });
    return (has_only_uuids && !gpu.uuid.empty() && gpu.telemetry_error.empty()) ||
           valid_entries.size() < runtime.devices.size() + absent_gpu_count;
}

Reason make_broken_gpu_reason(const Gpu& gpu, const RuntimeStatus& runtime) {
    const auto error =
        runtime.error.value_or(Reason{ReasonCode::other, "the GPU runtime does not list this GPU"});
    std::vector<std::string> causes{error.message};
    if (gpu.driver_name.empty()) {
        causes.emplace_back("no kernel driver is bound to the device");
    } else if (gpu.driver_name != get_runtime(runtime.vendor).kernel_driver) {
        causes.push_back("the bound kernel driver is " + gpu.driver_name);
    }
    if (!gpu.telemetry_error.empty()) {
        causes.push_back(gpu.telemetry_error);
    }
    return {error.code, join_strings(causes, "; ")};
}

/// Expands each range in `selectors`: "gpu0-3" becomes gpu0, gpu1, gpu2 and gpu3.
std::vector<std::string> expand_gpu_ranges(const std::vector<std::string>& selectors) {
    std::vector<std::string> expanded_selectors;
    for (const auto& selector : selectors) {
        const auto bounds =
            split_string(selector.substr(is_gpu_id(selector) ? 3 : selector.size()), "-");
        const auto first_index =
            bounds.size() == 2 ? parse_number<std::uint8_t>(bounds[0]) : std::nullopt;
        const auto last_index = first_index ? parse_number<std::uint8_t>(bounds[1]) : std::nullopt;
        if (first_index && last_index && first_index <= last_index) {
            for (int gpu_index = *first_index; gpu_index <= *last_index; ++gpu_index) {
                expanded_selectors.push_back(fmt::format("gpu{}", gpu_index));
            }
        } else {
            expanded_selectors.push_back(selector);
        }
    }
    return expanded_selectors;
}

void add_runtime_only_gpus(Machine& machine, const RuntimeStatus& runtime) {
    for (const auto& device : runtime.devices) {
        if (std::ranges::count(machine.gpus, device.bus_id, &Gpu::bus_id) == 0) {
            merge_gpu_descriptions(
                machine,
                {{.bus_id = device.bus_id, .name = device.name, .vendor = runtime.vendor}});
        }
    }
}

}  // namespace

Reason make_busy_reason(const std::string& process_description) {
    return {ReasonCode::busy, "in use by " + process_description};
}

Reason make_hidden_by_mig_reason() {
    return {ReasonCode::hidden_by_mig,
            "hidden by MIG: this driver exposes only one MIG instance per process"};
}

bool is_uuid_prefix(const std::string& prefix, const std::string& uuid) {
    const auto digits = normalize_uuid(prefix);
    return digits.size() >= 4 && normalize_uuid(uuid).starts_with(digits);
}

bool has_uuid_prefix(const Gpu& gpu, const std::string& prefix) {
    const auto matches_prefix = [&](const auto& gpu_or_partition) {
        return is_uuid_prefix(prefix, gpu_or_partition.uuid);
    };
    return matches_prefix(gpu) || std::ranges::any_of(gpu.partitions, matches_prefix);
}

void assign_gpu_states(Machine& machine, const RuntimeStatus& runtime,
                       const std::function<std::string(const Gpu&)>& get_denial_reason) {
    add_runtime_only_gpus(machine, runtime);
    std::vector<Gpu*> absent_gpus;
    std::size_t bus_gpu_count = 0;
    // A MIG instance that the runtime lists hides the other GPUs, even if the instance's physical
    // GPU has since been lost.
    bool is_mig_instance_listed =
        std::ranges::any_of(runtime.devices, [](const DeviceInfo& device) {
            return device.name.find(mig_name_marker) != std::string::npos;
        });
    bool has_telemetry = false;
    for (auto& gpu : machine.gpus) {
        if (gpu.vendor != runtime.vendor) {
            continue;
        }
        ++bus_gpu_count;
        const auto device = std::ranges::find(runtime.devices, gpu.bus_id, &DeviceInfo::bus_id);
        if (device != runtime.devices.end() && gpu.state != GpuState::broken) {
            apply_device_info(gpu, *device, runtime.isolated_devices);
            is_mig_instance_listed |= has_mig_instances(gpu);
            has_telemetry |= !gpu.uuid.empty();
        } else if (gpu.state == GpuState::present) {
            if (const auto reason = get_denial_reason(gpu); !reason.empty()) {
                set_state(gpu, GpuState::not_granted, {ReasonCode::not_allocated, reason});
            } else {
                absent_gpus.push_back(&gpu);
            }
        }
    }
    for (auto* gpu : absent_gpus) {
        if (is_excluded_by_visible_devices(*gpu, runtime, bus_gpu_count, absent_gpus.size())) {
            set_state(*gpu, GpuState::not_granted,
                      {ReasonCode::not_allocated,
                       "hidden by " + runtime.job_device_list->variable_assignment});
        } else if (is_mig_instance_listed && (!gpu->uuid.empty() || !has_telemetry) &&
                   gpu->telemetry_error.empty()) {
            mark_hidden_by_mig(*gpu);
        } else {
            set_state(*gpu, GpuState::broken, make_broken_gpu_reason(*gpu, runtime));
        }
    }
}

void select_gpus(Machine& machine, const std::vector<std::string>& selectors) {
    if (selectors.empty()) {
        return;
    }
    std::set<std::string> selected_ids;
    for (const auto& selector : expand_gpu_ranges(selectors)) {
        std::vector<std::string> gpu_labels;
        std::vector<std::string> matching_ids;
        for (const auto& gpu : machine.gpus) {
            gpu_labels.push_back(fmt::format("{} ({})", gpu.id, gpu.bus_id));
            if (to_lower_case(selector) == gpu.id || "gpu" + selector == gpu.id ||
                matches_bus_id(gpu, selector) || has_uuid_prefix(gpu, selector)) {
                matching_ids.push_back(gpu.id);
            }
        }
        if (matching_ids.size() != 1) {
            throw InputError(
                fmt::format("--gpu '{}' matches {}; this node has {}", selector,
                            matching_ids.empty() ? "no GPU" : join_strings(matching_ids, " and "),
                            gpu_labels.empty() ? "none" : join_strings(gpu_labels, ", ")));
        }
        if (const auto& gpu = *machine.find_gpu(matching_ids.front());
            has_mig_instances(gpu) && gpu.partitions.size() > 1 && has_uuid_prefix(gpu, selector) &&
            !is_uuid_prefix(selector, gpu.uuid)) {
            throw InputError(
                fmt::format("--gpu '{}' is a MIG instance: pass its physical GPU ({}), or select "
                            "the instance with CUDA_VISIBLE_DEVICES",
                            selector, gpu.id));
        }
        selected_ids.insert(matching_ids.front());
    }
    for (auto& gpu : machine.gpus) {
        if (!selected_ids.contains(gpu.id)) {
            set_state(gpu, GpuState::ignored, {ReasonCode::not_selected, "not selected by --gpu"});
        }
    }
}

}  // namespace linkmeter
