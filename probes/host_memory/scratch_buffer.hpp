#pragma once

#include <cstddef>
#include <string>

#include "model/machine.hpp"
#include "topology/placement.hpp"

namespace linkmeter {

/// A huge-page buffer that consecutive cases on one NUMA node reuse, because first touch takes
/// longer than the measurement. Its content is whatever the previous case wrote.
class ScratchBuffer {
public:
    /// Reserves `preferred_bytes` on `numa_node` if they fit in half of its available memory, else
    /// `min_bytes`, and returns the reserved size. Throws Unavailable if `min_bytes` does not fit
    /// either.
    std::size_t reserve_memory(Placement& placement, const NumaNode& numa_node,
                               std::size_t min_bytes, std::size_t preferred_bytes);
    [[nodiscard]] std::byte* get_data() const { return memory_.get(); }
    void release_memory() { memory_.reset(); }

private:
    HostMemory memory_;
    std::string numa_node_id_;
    std::size_t bytes_ = 0;
    std::size_t preferred_bytes_ = 0;
};

}  // namespace linkmeter
