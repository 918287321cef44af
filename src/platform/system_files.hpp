#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/gpu_description.hpp"

// Readers of /proc, /sys and /dev for the live platform. Tests pass another `root`.

namespace linkmeter {

/// Returns the value of `key` in text that consists of "Key: value" lines.
std::string find_field_value(const std::string& text, const std::string& key);

/// Returns the PIDs of workers that have a pending SIGKILL but have not exited.
std::vector<int> find_workers_with_pending_sigkill(const std::filesystem::path& root);

/// A GPU's entry in /proc/driver/nvidia. All fields are empty if the GPU has no entry.
struct NvidiaDriverInfo {
    NvidiaDriverInfo(const Gpu& gpu, const std::filesystem::path& root);

    std::string uuid;
    std::string minor_number;
    /// The directories of the MIG GPU instances, such as "gi1". Each contains directories of
    /// compute instances, such as "ci0".
    std::vector<std::filesystem::path> instance_directories;
};

/// See Platform::get_cuda_device_names.
std::vector<std::string> read_cuda_device_names(const Gpu& gpu, const std::filesystem::path& root);

/// See Platform::describe_access_denial.
std::string read_access_denial_reason(const Gpu& gpu, const GpuDescription* gpu_description,
                                      const std::filesystem::path& root, bool is_in_container);

}  // namespace linkmeter
