#include "backend/telemetry/vendor_library.hpp"

#include <fmt/format.h>

#include "util/units.hpp"

namespace linkmeter {

std::string describe_gpu_usage(std::size_t process_count, std::size_t unattributed_bytes,
                               std::size_t max_idle_used_bytes) {
    if (process_count > 0) {
        return fmt::format("{} compute process{}", process_count, process_count == 1 ? "" : "es");
    }
    return unattributed_bytes > max_idle_used_bytes
               ? fmt::format("an unlisted process with {} of GPU memory",
                             format_size(unattributed_bytes))
               : "";
}

}  // namespace linkmeter
