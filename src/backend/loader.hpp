#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/device.hpp"
#include "backend/runtime_registry.hpp"

namespace linkmeter {

struct BackendOptions {
    /// The maximum number of streams that must run concurrently on one device.
    int queue_count = 2;
    /// If set, restricts the runtime to these devices. The ordinals are those of the user's job.
    std::optional<std::vector<int>> selected_ordinals;
    /// Whether AMD GPUs retry after page faults. If unset, the job's HSA_XNACK value applies.
    std::optional<bool> should_enable_xnack;
    /// If not empty, replaces the job's device list before `selected_ordinals` is applied.
    std::vector<std::string> visible_devices;
};

/// Sets the environment variables that a runtime reads at startup. No other thread may be running.
void configure_runtime(Vendor vendor, const BackendOptions& options);

/// Returns the directory of the running executable, which also holds the modules and the MPI
/// helper.
std::filesystem::path get_executable_directory();

/// Loads the vendor's module from `module_directory`. Throws with the dynamic loader's message, or
/// if the module implements another version of the back-end interface.
std::unique_ptr<Backend> load_backend(Vendor vendor, const std::filesystem::path& module_directory);

/// Loads the runtime's module and driver library without initializing them. Returns the runtime's
/// version, or throws with the dynamic loader's message.
std::string read_installed_runtime_version(const RuntimeDescriptor& runtime);

/// The job's device list: the environment variable that restricts which GPUs the runtime lists.
struct VisibleDeviceList {
    std::string variable_assignment;   ///< name and value, such as "CUDA_VISIBLE_DEVICES=0,1"
    std::vector<std::string> entries;  ///< ordinals or UUIDs
};
std::optional<VisibleDeviceList> read_visible_device_list(Vendor vendor);

}  // namespace linkmeter
