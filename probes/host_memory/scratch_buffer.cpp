#include "probes/host_memory/scratch_buffer.hpp"

#include <fmt/format.h>

#include "measure/capacity.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {

std::size_t ScratchBuffer::reserve_memory(Placement& placement, const NumaNode& numa_node,
                                          std::size_t min_bytes, std::size_t preferred_bytes) {
    if (!memory_ || numa_node_id_ != numa_node.id || bytes_ < min_bytes ||
        preferred_bytes_ < preferred_bytes) {
        release_memory();
        const std::size_t available_bytes = placement.get_available_bytes(numa_node);
        if (min_bytes > get_usable_capacity(available_bytes)) {
            throw Unavailable(
                ReasonCode::insufficient_memory,
                fmt::format("requires a working set of at least {}, more than half of the {} "
                            "available on {}",
                            format_size(min_bytes), format_size(available_bytes), numa_node.id));
        }
        numa_node_id_ = numa_node.id;
        preferred_bytes_ = preferred_bytes;
        bytes_ =
            preferred_bytes <= get_usable_capacity(available_bytes) ? preferred_bytes : min_bytes;
        memory_ = placement.allocate_memory(bytes_, numa_node, PageKind::huge);
    }
    return preferred_bytes <= bytes_ ? preferred_bytes : min_bytes;
}

}  // namespace linkmeter
