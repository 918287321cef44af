#include "platform/system_files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "os/file_input.hpp"
#include "os/subprocess.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

namespace fs = std::filesystem;

bool has_pending_sigkill(const std::string& process_status) {
    const auto pending_signals =
        std::strtoull(find_field_value(process_status, "ShdPnd").c_str(), nullptr, 16) |
        std::strtoull(find_field_value(process_status, "SigPnd").c_str(), nullptr, 16);
    // A zombie holds no resources, unless another of its threads is still in the driver.
    const bool has_exited = find_field_value(process_status, "State").starts_with('Z') &&
                            find_field_value(process_status, "Threads") == "1";
    return !has_exited && (pending_signals & (1ULL << (SIGKILL - 1))) != 0;
}

/// Returns the sorted entries of `directory` whose names start with `prefix`.
std::vector<fs::path> list_entries_with_prefix(const fs::path& directory,
                                               const std::string& prefix) {
    std::vector<fs::path> entries;
    std::error_code ignored_error;
    for (const auto& entry : fs::directory_iterator(directory, ignored_error)) {
        if (entry.path().filename().string().starts_with(prefix)) {
            entries.push_back(entry.path());
        }
    }
    std::ranges::sort(entries);
    return entries;
}

/// Returns the GPU's device file relative to `root`, or an empty string if the driver provides
/// none.
std::string find_device_file(const Gpu& gpu, const fs::path& root) {
    if (gpu.driver_name == "nvidia") {
        // Containers mask the /proc entries of GPUs that are not allocated to them.
        const auto minor_number = NvidiaDriverInfo(gpu, root).minor_number;
        return "dev/nvidia" + (minor_number.empty() ? "N" : minor_number);
    }
    const auto render_device_files =
        list_entries_with_prefix(root / "sys/bus/pci/devices" / gpu.bus_id / "drm", "renderD");
    return gpu.driver_name == "amdgpu" && !render_device_files.empty()
               ? "dev/dri/" + render_device_files.front().filename().string()
               : "";
}

}  // namespace

std::string find_field_value(const std::string& text, const std::string& key) {
    for (const auto& line : split_string(text, "\n")) {
        if (line.starts_with(key + ":")) {
            return trim_whitespace(line.substr(key.size() + 1));
        }
    }
    return {};
}

std::vector<int> find_workers_with_pending_sigkill(const fs::path& root) {
    std::vector<int> worker_pids;
    std::error_code ignored_error;
    for (const auto& entry : fs::directory_iterator(root / "proc", ignored_error)) {
        const auto pid = parse_number<int>(entry.path().filename().string());
        if (pid && read_system_file(entry.path() / "comm") == worker_process_name &&
            has_pending_sigkill(read_system_file(entry.path() / "status"))) {
            worker_pids.push_back(*pid);
        }
    }
    return worker_pids;
}

NvidiaDriverInfo::NvidiaDriverInfo(const Gpu& gpu, const fs::path& root) {
    const auto driver_directory = root / "proc/driver/nvidia";
    const auto text = read_system_file(driver_directory / "gpus" / gpu.bus_id / "information");
    // The driver prints question marks until it has initialized the GPU.
    if (const auto reported_uuid = find_field_value(text, "GPU UUID");
        reported_uuid.find('?') == std::string::npos) {
        uuid = reported_uuid;
    }
    minor_number = find_field_value(text, "Device Minor");
    instance_directories = list_entries_with_prefix(
        driver_directory / "capabilities" / ("gpu" + minor_number) / "mig", "gi");
}

std::vector<std::string> read_cuda_device_names(const Gpu& gpu, const fs::path& root) {
    const NvidiaDriverInfo driver_info(gpu, root);
    if (driver_info.uuid.empty()) {
        return {};
    }
    std::vector<std::string> names;
    for (const auto& instance_directory : driver_info.instance_directories) {
        for (const auto& compute_instance_directory :
             list_entries_with_prefix(instance_directory, "ci")) {
            names.push_back(fmt::format("MIG-{}/{}/{}", driver_info.uuid,
                                        instance_directory.filename().string().substr(2),
                                        compute_instance_directory.filename().string().substr(2)));
        }
    }
    return names.empty() ? std::vector{driver_info.uuid} : names;
}

std::string read_access_denial_reason(const Gpu& gpu, const GpuDescription* gpu_description,
                                      const fs::path& root, bool is_in_container) {
    // NVML lists only the MIG instances accessible to the caller, whereas /proc lists all. If only
    // /proc lists instances, they are all allocated to other jobs.
    if (gpu_description != nullptr && gpu_description->is_mig_without_instances) {
        if (const auto names = read_cuda_device_names(gpu, root);
            !names.empty() && names.front().starts_with("MIG-")) {
            return "no MIG instance of this GPU is allocated to the job";
        }
    }
    const auto file = find_device_file(gpu, root);
    if (file.empty() || access((root / file).c_str(), R_OK | W_OK) == 0) {
        return {};
    }
    // The device cgroup returns EPERM. File permissions return EACCES, which indicates a
    // misconfigured node, as does a missing file outside a container.
    if (errno == EPERM) {
        return fmt::format("the job's cgroup denies access to /{}", file);
    }
    return errno == ENOENT && is_in_container
               ? fmt::format("/{} is not available in this container", file)
               : "";
}

}  // namespace linkmeter
