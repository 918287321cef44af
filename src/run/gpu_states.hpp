#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/loader.hpp"
#include "model/machine.hpp"

namespace linkmeter {

/// The outcome of starting one vendor's runtime.
struct RuntimeStatus {
    Vendor vendor = Vendor::other;
    std::vector<DeviceInfo> devices;
    std::optional<Reason> error;  ///< set if the runtime failed to start
    std::optional<VisibleDeviceList> job_device_list;
    /// In an isolated pass, the devices that were made visible to the runtime.
    std::vector<std::string> isolated_devices;
};

/// Classifies each of the vendor's GPUs as measurable, busy, not_granted or broken, before any
/// context exists. A compute GPU that is absent from the runtime without an explanation is broken.
void assign_gpu_states(Machine& machine, const RuntimeStatus& runtime,
                       const std::function<std::string(const Gpu&)>& get_denial_reason);

/// Returns the reason for not measuring a GPU that is in use by `process_description`.
Reason make_busy_reason(const std::string& process_description);
Reason make_hidden_by_mig_reason();

/// Whether `uuid` starts with `prefix`, ignoring case, dashes and a leading "GPU-" or "MIG-".
/// `prefix` must have at least four digits to match.
bool is_uuid_prefix(const std::string& prefix, const std::string& uuid);
/// Whether the UUID of `gpu` or of one of its partitions starts with `prefix`.
bool has_uuid_prefix(const Gpu& gpu, const std::string& prefix);

/// Marks as ignored every GPU that matches none of `selectors` (component ids, bus ids or UUID
/// prefixes).
/// Throws InputError if a selector matches no GPU or several.
void select_gpus(Machine& machine, const std::vector<std::string>& selectors);

}  // namespace linkmeter
