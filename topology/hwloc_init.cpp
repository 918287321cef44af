#include "topology/hwloc_init.hpp"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace linkmeter {
namespace {

/// Disables hwloc's plugins, which link GPU libraries, and unsets the variables that could make
/// hwloc load another machine's topology. hwloc has no API for either: it loads the plugins during
/// initialization, before hwloc_topology_set_components can be called.
void reset_hwloc_environment() {
    setenv("HWLOC_PLUGINS_PATH", "/dev/null", 1);
    for (const char* name : {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC", "HWLOC_FSROOT", "HWLOC_CPUID_PATH",
                             "HWLOC_COMPONENTS", "HWLOC_THISSYSTEM", "HWLOC_ALLOW"}) {
        unsetenv(name);
    }
}

}  // namespace

HwlocTopologyPtr create_hwloc_topology() {
    reset_hwloc_environment();
    hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0) {
        throw std::system_error(errno, std::generic_category(), "hwloc initialization failed");
    }
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    // These components may be built in. All except x86 initialize a GPU driver; x86 binds to every
    // CPU to read data that Linux already provides.
    for (const char* component : {"cuda", "nvml", "opencl", "rsmi", "levelzero", "gl", "x86"}) {
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      component);
    }
    return {topology, hwloc_topology_destroy};
}

}  // namespace linkmeter
