#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "model/machine.hpp"

namespace linkmeter {

/// An owning pointer to host memory.
using HostMemory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Huge pages exclude TLB misses from a measurement; regular pages match what `malloc` returns.
enum class PageKind : std::uint8_t { huge, regular };

/// Binds memory to NUMA nodes and threads to CPUs. Thread-safe.
class Placement {
public:
    virtual ~Placement() = default;

    /// Allocates memory without touching its pages, bound to `numa_node` if the system permits.
    /// Call `verify_page_placement` after the first touch to check the binding.
    virtual HostMemory allocate_memory(std::size_t bytes, const NumaNode& numa_node,
                                       PageKind page_kind) = 0;
    /// Returns `placement_confirmed` if all touched pages are on `numa_node`. Otherwise returns a
    /// description of where the pages are, such as "found on numa3".
    virtual std::string verify_page_placement(const std::byte* data, std::size_t bytes,
                                              const NumaNode& numa_node) = 0;
    /// Returns the bytes that can be allocated on `numa_node` without swapping or exceeding the
    /// cgroup's memory limit.
    virtual std::size_t get_available_bytes(const NumaNode& numa_node) = 0;
    /// Binds the calling thread to those of `cpus` that are allocated to the process. Returns false
    /// if there are none or the system call fails.
    virtual bool bind_thread(const CpuSet& cpus) = 0;
};

/// Records the current affinity mask as the CPUs allocated to the process, and modifies hwloc's
/// environment variables, so call it before starting or binding a thread. Memory from
/// `allocate_memory` may outlive the returned Placement.
std::unique_ptr<Placement> make_placement();

}  // namespace linkmeter
