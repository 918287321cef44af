#pragma once

#include <string>
#include <vector>

#include "analysis/advice/rank_binding.hpp"
#include "backend/runtime_registry.hpp"
#include "os/environment.hpp"

namespace linkmeter {

/// A device that the GPU runtime enumerates: a GPU or a GPU partition.
struct VisibleDevice {
    /// The ordinal or UUID of the device, spelled as in the job's visibility variable, if any.
    std::string selector;
    /// Null if the selector cannot be mapped to a physical GPU.
    const Gpu* gpu = nullptr;
};

struct VisibleDevices {
    /// Never null in the result of find_visible_devices.
    const RuntimeDescriptor* runtime = nullptr;
    std::vector<VisibleDevice> devices;
    /// Variables such as CUDA_DEVICE_ORDER, without which the ordinals in `devices` are invalid.
    EnvironmentAssignments order_variables;
    std::vector<std::string> notes;
};

/// Returns the accessible GPUs that the job's visibility variables select, as the runtime would
/// enumerate them. On a node with GPUs of two vendors, uses the vendor with more devices.
VisibleDevices find_visible_devices(const Machine& machine, const Environment& environment);

/// Returns the variables that make exactly `devices` visible to a program, in that order.
EnvironmentAssignments make_visibility_variables(const VisibleDevices& visible_devices,
                                                 const std::vector<VisibleDevice>& devices,
                                                 const Environment& environment);

}  // namespace linkmeter
