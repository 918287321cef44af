#include "launch/visible_devices.hpp"

#include <algorithm>
#include <set>

#include "run/gpu_states.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using VisibleDeviceList = std::vector<VisibleDevice>;

/// Returns the GPUs that `runtime` enumerates. This excludes GPUs that a cgroup denies and GPUs
/// that are bound to another kernel driver.
std::vector<const Gpu*> list_enumerable_gpus(const Machine& machine,
                                             const RuntimeDescriptor& runtime) {
    const std::string driver = runtime.kernel_driver;
    const bool is_driver_loaded = std::ranges::count(machine.gpus, driver, &Gpu::driver_name) > 0;
    std::vector<const Gpu*> gpus;
    for (const auto& gpu : machine.gpus) {
        const bool is_bound_to_driver =
            is_driver_loaded ? gpu.driver_name == driver
                             : gpu.driver_name.empty() && gpu.state != GpuState::display;
        if (gpu.vendor == runtime.vendor && is_bound_to_driver &&
            gpu.state != GpuState::not_granted) {
            gpus.push_back(&gpu);
        }
    }
    return gpus;
}

bool has_gpu_of_vendor(const Machine& machine, Vendor vendor) {
    return std::ranges::count(machine.gpus, vendor, &Gpu::vendor) > 0;
}

/// Parses the value of a visibility variable. As the GPU runtimes do, stops at the first invalid
/// selector. If `enumerated_devices` is nullopt (a sandbox may hide the PCI bus), accepts every
/// ordinal.
VisibleDeviceList parse_device_list(const std::string& selector_list,
                                    const std::optional<VisibleDeviceList>& enumerated_devices) {
    VisibleDeviceList devices;
    const auto known_devices = enumerated_devices.value_or(VisibleDeviceList{});
    std::set<std::string> seen_selectors;
    for (const auto& selector : split_string(selector_list, ",")) {
        const auto ordinal = parse_number<std::size_t>(selector);
        if (!seen_selectors.insert(selector).second) {
            continue;
        }
        if (ordinal && enumerated_devices && *ordinal < known_devices.size()) {
            devices.push_back(known_devices[*ordinal]);
        } else if (ordinal && !enumerated_devices) {
            devices.push_back({selector});
        } else if (selector.starts_with("GPU-") || selector.starts_with("MIG-")) {
            const auto matching_device =
                std::ranges::find_if(known_devices, [&](const VisibleDevice& device) {
                    return device.gpu != nullptr && has_uuid_prefix(*device.gpu, selector);
                });
            devices.push_back({selector, matching_device != known_devices.end()
                                             ? matching_device->gpu
                                             : nullptr});
        } else {
            break;
        }
    }
    return devices;
}

/// Parses a visibility variable that selects among `outer_devices`, as HIP_VISIBLE_DEVICES selects
/// among the devices of ROCR_VISIBLE_DEVICES. Stops at a UUID that is not in `outer_devices`.
VisibleDeviceList parse_nested_device_list(const std::string& selector_list,
                                           const std::optional<VisibleDeviceList>& outer_devices) {
    auto devices = parse_device_list(selector_list, outer_devices);
    const auto is_hidden = [&](const VisibleDevice& device) {
        return outer_devices && device.gpu == nullptr &&
               std::ranges::count(*outer_devices, device.selector, &VisibleDevice::selector) == 0;
    };
    devices.erase(std::ranges::find_if(devices, is_hidden), devices.end());
    return devices;
}

VisibleDeviceList assign_ordinals(const std::vector<const Gpu*>& gpus) {
    VisibleDeviceList devices;
    for (const auto* gpu : gpus) {
        devices.push_back({std::to_string(devices.size()), gpu});
    }
    return devices;
}

/// Returns every GPU or MIG instance with its UUID as the selector, for nodes on which ordinals are
/// unusable (MIG, or an unknown enumeration order). Returns no devices if any UUID is unknown.
VisibleDevices select_devices_by_uuid(const std::vector<const Gpu*>& gpus,
                                      const RuntimeDescriptor& runtime) {
    VisibleDevices visible_devices{.runtime = &runtime};
    for (const auto* gpu : gpus) {
        if (gpu->partitions.empty()) {
            visible_devices.devices.push_back({gpu->uuid, gpu});
        }
        for (const auto& mig_instance : gpu->partitions) {
            visible_devices.devices.push_back({mig_instance.uuid, gpu});
        }
    }
    if (std::ranges::count(visible_devices.devices, "", &VisibleDevice::selector) > 0) {
        visible_devices.devices.clear();
        visible_devices.notes.emplace_back(
            "no GPU is assigned, because GPUs on this node must be selected by UUID and some UUIDs "
            "are unknown: list them in CUDA_VISIBLE_DEVICES, or pass a run file with --run");
    }
    return visible_devices;
}

VisibleDevices find_visible_cuda_devices(const Machine& machine, const Environment& environment,
                                         const RuntimeDescriptor& runtime) {
    const auto gpus = list_enumerable_gpus(machine, runtime);
    const auto selector_list = get_variable(environment, runtime.visibility_variables.front());
    const auto device_order = get_variable(environment, "CUDA_DEVICE_ORDER");
    // CUDA's default order is fastest first, which equals PCI bus order for identical GPUs.
    const bool is_single_model = std::ranges::all_of(gpus, [&](const Gpu* gpu) {
        return gpu->vendor_device_id == gpus.front()->vendor_device_id;
    });
    const bool is_in_bus_order =
        device_order == "PCI_BUS_ID" || is_single_model || (!device_order && !selector_list);
    auto mig_gpus = gpus;
    std::erase_if(mig_gpus, [](const Gpu* gpu) { return gpu->partitions.empty(); });
    if (!selector_list && (!mig_gpus.empty() || !is_in_bus_order)) {
        return select_devices_by_uuid(gpus, runtime);
    }
    VisibleDevices visible_devices{.runtime = &runtime, .devices = assign_ordinals(gpus)};
    if (selector_list) {
        visible_devices.devices =
            parse_device_list(*selector_list, has_gpu_of_vendor(machine, runtime.vendor)
                                                  ? std::optional(visible_devices.devices)
                                                  : std::nullopt);
    }
    if (is_in_bus_order && !device_order && !gpus.empty()) {
        visible_devices.order_variables = {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
    }
    for (auto& device : visible_devices.devices) {
        if (!is_in_bus_order && parse_number<std::size_t>(device.selector)) {
            device.gpu = nullptr;
            visible_devices.notes = {
                "the node has several GPU models, so CUDA ordinals cannot be mapped to physical "
                "GPUs and the CPU binding ignores GPU affinity: set CUDA_DEVICE_ORDER=PCI_BUS_ID"};
        } else if (device.gpu == nullptr && device.selector.starts_with("MIG-") &&
                   mig_gpus.size() == 1) {
            // The driver's files do not contain the UUID of a MIG instance.
            device.gpu = mig_gpus.front();
        } else if (device.gpu == nullptr && !gpus.empty()) {
            visible_devices.notes = {
                "cannot map " + device.selector +
                " to a physical GPU, so the CPU binding ignores GPU affinity: pass a "
                "run file with --run"};
        }
    }
    return visible_devices;
}

/// Returns the visibility variables whose ordinals index into the devices that
/// `runtime.driver_visibility_variable` selects, highest precedence first.
std::vector<const char*> list_nested_variables(const RuntimeDescriptor& runtime) {
    auto variables = runtime.visibility_variables;
    std::erase_if(variables, [&](std::string_view variable) {
        return variable == runtime.driver_visibility_variable;
    });
    return variables;
}

/// ROCR_VISIBLE_DEVICES applies first. HIP_VISIBLE_DEVICES, or else CUDA_VISIBLE_DEVICES, indexes
/// into the remaining devices.
VisibleDevices find_visible_hip_devices(const Machine& machine, const Environment& environment,
                                        const RuntimeDescriptor& runtime) {
    auto gpus = list_enumerable_gpus(machine, runtime);
    std::ranges::sort(gpus, {}, [](const Gpu* gpu) { return std::pair(gpu->ordinal, gpu); });
    std::vector<const Gpu*> gpu_by_ordinal;
    for (const auto* gpu : gpus) {
        gpu_by_ordinal.insert(gpu_by_ordinal.end(),
                              std::max<std::size_t>(gpu->partitions.size(), 1), gpu);
    }
    const bool has_amd_gpu = has_gpu_of_vendor(machine, runtime.vendor);
    auto devices = has_amd_gpu ? std::optional(assign_ordinals(gpu_by_ordinal)) : std::nullopt;
    if (const auto selector_list = get_variable(environment, runtime.driver_visibility_variable)) {
        devices = parse_device_list(*selector_list, devices);
    }
    auto nested_variables = list_nested_variables(runtime);
    // Without a known AMD GPU, read only HIP_VISIBLE_DEVICES, because CUDA_VISIBLE_DEVICES does not
    // imply an AMD GPU.
    nested_variables.resize(has_amd_gpu ? nested_variables.size() : 1);
    for (const char* variable : nested_variables) {
        if (const auto selector_list = get_variable(environment, variable)) {
            devices = parse_nested_device_list(*selector_list, devices);
            break;
        }
    }
    VisibleDevices visible_devices{.runtime = &runtime,
                                   .devices = devices.value_or(VisibleDeviceList{})};
    // An integrated display GPU has an ordinal but must not be assigned to a rank.
    std::erase_if(visible_devices.devices, [](const VisibleDevice& device) {
        return device.gpu != nullptr && device.gpu->state == GpuState::display;
    });
    return visible_devices;
}

/// Each runtime has its own enumeration order.
VisibleDevices find_runtime_devices(const Machine& machine, const Environment& environment,
                                    const RuntimeDescriptor& runtime) {
    switch (runtime.id) {
        case RuntimeId::cuda:
            return find_visible_cuda_devices(machine, environment, runtime);
        case RuntimeId::hip:
            return find_visible_hip_devices(machine, environment, runtime);
    }
    return {.runtime = &runtime};
}

}  // namespace

VisibleDevices find_visible_devices(const Machine& machine, const Environment& environment) {
    // Slurm may set the variables of both vendors, regardless of the installed GPUs.
    const auto score_vendor = [&](const VisibleDevices& visible_devices) {
        const bool is_installed = std::ranges::any_of(machine.gpus, [&](const Gpu& gpu) {
            return gpu.vendor == visible_devices.runtime->vendor && gpu.state != GpuState::display;
        });
        return std::pair(is_installed, visible_devices.devices.size());
    };
    std::vector<VisibleDevices> candidates;
    for (const auto& runtime : list_runtimes()) {
        candidates.push_back(find_runtime_devices(machine, environment, runtime));
    }
    return std::ranges::max(candidates, {}, score_vendor);
}

EnvironmentAssignments make_visibility_variables(const VisibleDevices& visible_devices,
                                                 const std::vector<VisibleDevice>& devices,
                                                 const Environment& environment) {
    std::vector<std::string> selectors;
    std::vector<std::string> ordinals;
    for (const auto& device : devices) {
        ordinals.push_back(std::to_string(selectors.size()));
        selectors.push_back(device.selector);
    }
    const auto& runtime = *visible_devices.runtime;
    const bool has_driver_variable = runtime.driver_visibility_variable != nullptr;
    EnvironmentAssignments variables{{has_driver_variable ? runtime.driver_visibility_variable
                                                          : runtime.visibility_variables.front(),
                                      join_strings(selectors, ",")}};
    variables.insert(variables.end(), visible_devices.order_variables.begin(),
                     visible_devices.order_variables.end());
    if (!has_driver_variable) {
        return variables;
    }
    // The driver's variable now selects exactly `devices`, so set each nested variable that the job
    // has to 0,1,... GPU_DEVICE_ORDINAL is the nested variable of ROCm's OpenCL runtime.
    auto nested_variables = list_nested_variables(runtime);
    nested_variables.push_back("GPU_DEVICE_ORDINAL");
    for (const char* variable : nested_variables) {
        if (environment.contains(variable)) {
            variables.emplace_back(variable, join_strings(ordinals, ","));
        }
    }
    return variables;
}

}  // namespace linkmeter
