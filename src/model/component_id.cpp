#include "model/component_id.hpp"

#include <array>

namespace linkmeter {

ComponentKind get_component_kind(std::string_view component_id) {
    static constexpr auto prefixes = std::to_array<std::pair<std::string_view, ComponentKind>>({
        {"gpu", ComponentKind::gpu},
        {"numa", ComponentKind::numa_node},
        {"cpu", ComponentKind::package},
        {"nic", ComponentKind::nic},
        {"nvme", ComponentKind::drive},
        {"switch", ComponentKind::switch_device},
        {"nvswitch", ComponentKind::switch_device},
        {"fabric", ComponentKind::switch_device},
        {"root", ComponentKind::switch_device},
    });
    for (const auto& [prefix, kind] : prefixes) {
        if (component_id.starts_with(prefix)) {
            return kind;
        }
    }
    return ComponentKind::other;
}

}  // namespace linkmeter
