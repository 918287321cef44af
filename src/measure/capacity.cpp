#include "measure/capacity.hpp"

#include <fmt/core.h>

#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {

void require_capacity(std::size_t bytes, std::size_t free_bytes, const std::string& component_id) {
    if (bytes > get_usable_capacity(free_bytes)) {
        throw Unavailable(ReasonCode::insufficient_memory,
                          fmt::format("requires {} on {}, more than half of the {} free",
                                      format_size(bytes), component_id, format_size(free_bytes)));
    }
}

}  // namespace linkmeter
