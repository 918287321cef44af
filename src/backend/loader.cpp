#include "backend/loader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "os/shared_library.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Returns the visibility variable that takes effect, or null if none is set.
const char* find_visibility_variable(const RuntimeDescriptor& runtime) {
    const auto variable = std::ranges::find_if(runtime.visibility_variables, [](const char* name) {
        return std::getenv(name) != nullptr;
    });
    return variable != runtime.visibility_variables.end() ? *variable : nullptr;
}

void set_visible_devices(const RuntimeDescriptor& runtime,
                         const std::vector<std::string>& entries) {
    setenv(runtime.visibility_variables.front(), join_strings(entries, ",").c_str(), 1);
}

void restrict_to_ordinals(const RuntimeDescriptor& runtime, const std::vector<int>& ordinals) {
    // `ordinals` index the devices that the job can see. If the job set a runtime-level variable
    // such as CUDA_VISIBLE_DEVICES, `set_visible_devices` supersedes that variable, so each ordinal
    // is replaced by the job's entry at that index. A driver-level variable (ROCR_VISIBLE_DEVICES)
    // stays set and filters the devices first, so the ordinals are written unchanged.
    const char* variable = find_visibility_variable(runtime);
    const bool is_driver_level_variable =
        variable != nullptr && runtime.driver_visibility_variable != nullptr &&
        std::string_view(variable) == runtime.driver_visibility_variable;
    const auto job_device_list =
        is_driver_level_variable ? std::nullopt : read_visible_device_list(runtime.vendor);
    std::vector<std::string> entries(ordinals.size());
    std::ranges::transform(ordinals, entries.begin(), [&](int ordinal) {
        return job_device_list ? job_device_list->entries.at(ordinal) : std::to_string(ordinal);
    });
    set_visible_devices(runtime, entries);
}

}  // namespace

std::optional<VisibleDeviceList> read_visible_device_list(Vendor vendor) {
    const char* variable = find_visibility_variable(get_runtime(vendor));
    const char* value = variable != nullptr ? std::getenv(variable) : nullptr;
    if (value == nullptr) {
        return std::nullopt;
    }
    return VisibleDeviceList{.variable_assignment = fmt::format("{}={}", variable, value),
                             .entries = split_string(value, ",")};
}

void configure_runtime(Vendor vendor, const BackendOptions& options) {
    const auto& runtime = get_runtime(vendor);
    // Each CUDA hardware queue costs about 8 ms at startup and 4 ms at exit, so only the required
    // number of queues is requested.
    const int queue_count = std::clamp(options.queue_count + runtime.reserved_queue_count, 2, 32);
    setenv(runtime.queue_count_variable, std::to_string(queue_count).c_str(), 1);
    for (const char* variable : runtime.launch_blocking_variables) {
        unsetenv(variable);
    }
    if (runtime.xnack_variable != nullptr && options.should_enable_xnack) {
        setenv(runtime.xnack_variable, *options.should_enable_xnack ? "1" : "0", 1);
    }
    if (!options.visible_devices.empty()) {
        set_visible_devices(runtime, options.visible_devices);
    }
    if (options.selected_ordinals) {
        restrict_to_ordinals(runtime, *options.selected_ordinals);
    }
}

std::filesystem::path get_executable_directory() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

std::unique_ptr<Backend> load_backend(Vendor vendor,
                                      const std::filesystem::path& module_directory) {
    const auto module_path = module_directory / get_runtime(vendor).module_file;
    const auto entry_point =
        SharedLibrary(module_path).find_function<const BackendModule*()>("linkmeter_backend");
    if (entry_point == nullptr) {
        throw std::runtime_error(
            fmt::format("{} does not export the function linkmeter_backend: rebuild the module",
                        module_path.string()));
    }
    if (entry_point()->interface_version != BackendModule::current_interface_version) {
        throw std::runtime_error(
            fmt::format("{} implements back-end interface version {}, but this linkmeter requires "
                        "version {}: rebuild the module",
                        module_path.string(), entry_point()->interface_version,
                        BackendModule::current_interface_version));
    }
    return std::unique_ptr<Backend>(entry_point()->create_backend());
}

std::string read_installed_runtime_version(const RuntimeDescriptor& runtime) {
    auto version = load_backend(runtime.vendor, get_executable_directory())->get_runtime_version();
    try {
        if (runtime.driver_library != nullptr) {
            const SharedLibrary driver_library(runtime.driver_library);
        }
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("the {} module cannot load the GPU driver library: {}",
                                             version, error.what()));
    }
    return version;
}

}  // namespace linkmeter
