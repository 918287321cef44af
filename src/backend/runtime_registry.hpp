#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

class Telemetry;

enum class RuntimeId : std::uint8_t { cuda, hip };

/// Properties that must be known before the runtime is loaded. The properties of an open GPU, such
/// as P2P access and unified memory, are queried from its Device.
struct RuntimeCapabilities {
    /// GPU partitions are MIG instances, which a process can select reliably only by UUID.
    bool has_mig = false;
    /// The kernel driver writes Xid errors to the kernel log.
    bool has_xid_log = false;
};

/// Describes a GPU runtime. Code that depends on the vendor reads these fields.
struct RuntimeDescriptor {
    RuntimeId id;
    Vendor vendor;
    const char* name;         ///< for example "CUDA"
    const char* vendor_name;  ///< for example "NVIDIA"
    /// The back-end module in the executable's directory.
    const char* module_file;
    /// The driver library that the module opens on initialization. Null if the module is linked
    /// against the driver library.
    const char* driver_library = nullptr;
    /// The value of Gpu::driver that the runtime requires.
    const char* kernel_driver;
    /// Any of these files shows that the kernel driver is loaded.
    std::vector<const char*> device_files;

    /// Environment variables that restrict the visible devices, highest precedence first.
    std::vector<const char*> visibility_variables;
    /// The element of `visibility_variables` that the driver applies before the runtime starts. The
    /// other variables index into the devices that it leaves visible. Null if there is none.
    const char* driver_visibility_variable = nullptr;
    /// The environment variable that sets the number of hardware queues per device.
    const char* queue_count_variable;
    /// Hardware queues to request in addition to those that the cases need.
    int reserved_queue_count = 0;
    /// Debugging variables that serialize launches or copies. They are unset, because a serialized
    /// launch would block behind a closed gate.
    std::vector<const char*> launch_blocking_variables;
    /// The environment variable that enables retries after GPU page faults. Null if there is none.
    const char* xnack_variable = nullptr;

    const char* telemetry_library_name;  ///< for example "NVML"
    /// Returns the file name of the management library. Throws if it cannot be loaded.
    std::string (*find_telemetry_library)();
    /// Initializes the management library in `library_file`. Throws with the library's message.
    std::unique_ptr<Telemetry> (*open_telemetry)(const std::string& library_file);

    RuntimeCapabilities capabilities;
};

/// Returns all supported runtimes in the order of their initialization.
std::span<const RuntimeDescriptor> list_runtimes();

/// Returns null if no runtime supports `vendor`.
const RuntimeDescriptor* find_runtime(Vendor vendor);

/// Throws std::invalid_argument if no runtime supports `vendor`.
const RuntimeDescriptor& get_runtime(Vendor vendor);

/// All capabilities are false if no runtime supports `vendor`.
RuntimeCapabilities get_runtime_capabilities(Vendor vendor);

bool has_mig_instances(const Gpu& gpu);

}  // namespace linkmeter
