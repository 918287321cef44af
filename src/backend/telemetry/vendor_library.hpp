#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

#include "backend/telemetry/telemetry.hpp"
#include "os/shared_library.hpp"

// Helpers shared by the NVML and ROCm SMI implementations.

namespace linkmeter {

/// Each function loads its library without initializing it and returns the library's file name.
/// Each throws if loading fails, or if the library's header was missing at build time.
std::string find_nvml_library();
std::string find_rocm_smi_library();

/// Each function throws if its library fails to initialize, or if the library's header was missing
/// at build time.
std::unique_ptr<Telemetry> open_nvml(const std::string& library_file);
std::unique_ptr<Telemetry> open_rocm_smi(const std::string& library_file);

/// A library function that older versions may lack. Calling a missing function returns
/// `MissingStatus`.
template <class Function, auto MissingStatus>
class OptionalFunction {
public:
    OptionalFunction(const SharedLibrary& library, const char* name)
        : function_(library.find_function<Function>(name)) {}

    auto operator()(auto... arguments) const {
        return function_ != nullptr ? function_(arguments...) : MissingStatus;
    }

private:
    Function* function_;
};

/// A failure that aborts the telemetry query of one GPU.
struct GpuTelemetryError : std::runtime_error {
    GpuTelemetryError(const std::string& message, bool was_gpu_lost)
        : std::runtime_error(message), is_gpu_lost(was_gpu_lost) {}

    bool is_gpu_lost;
};

/// Describes the other processes on a GPU, or returns an empty string if the GPU is idle. A
/// container may hide processes, so a GPU with a `process_count` of 0 is still busy if
/// `unattributed_bytes`, the used memory that no listed process owns, exceeds
/// `max_idle_used_bytes`, the most that the driver itself uses on an idle GPU.
std::string describe_gpu_usage(std::size_t process_count, std::size_t unattributed_bytes,
                               std::size_t max_idle_used_bytes);

}  // namespace linkmeter
