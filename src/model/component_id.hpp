#pragma once

#include <fmt/format.h>

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace linkmeter {

enum class ComponentKind : std::uint8_t {
    package,
    numa_node,
    gpu,
    nic,
    drive,
    switch_device,
    host,
    other
};

/// Returns the kind that the prefix of `component_id` implies, such as `gpu` for "gpu3". Never
/// returns ComponentKind::host.
ComponentKind get_component_kind(std::string_view component_id);

inline bool is_gpu_id(std::string_view component_id) {
    return get_component_kind(component_id) == ComponentKind::gpu;
}

/// An endpoint of a measurement: a component of a Machine, or a host on the network. It converts
/// implicitly from and to the id strings that Machine uses. Comparisons ignore the kind.
class ComponentId {
public:
    ComponentId() = default;
    ComponentId(std::string component_id)
        : kind_(get_component_kind(component_id)), name_(std::move(component_id)) {}
    ComponentId(const char* component_id) : ComponentId(std::string(component_id)) {}

    /// Returns an id of kind `host`, even if `host_name` looks like a component id, such as "gpu1".
    static ComponentId make_host(std::string host_name) {
        ComponentId id(std::move(host_name));
        id.kind_ = ComponentKind::host;
        return id;
    }

    [[nodiscard]] ComponentKind get_kind() const { return kind_; }
    [[nodiscard]] const std::string& get_name() const { return name_; }
    [[nodiscard]] bool is_gpu() const { return kind_ == ComponentKind::gpu; }
    [[nodiscard]] bool empty() const { return name_.empty(); }

    operator const std::string&() const { return name_; }
    operator std::string_view() const { return name_; }

    bool operator==(std::string_view name) const { return name_ == name; }
    bool operator==(const std::string& name) const { return name_ == name; }
    bool operator==(const char* name) const { return name_ == name; }
    bool operator==(const ComponentId& other) const { return name_ == other.name_; }
    std::strong_ordering operator<=>(const ComponentId& other) const {
        return name_ <=> other.name_;
    }

private:
    ComponentKind kind_ = ComponentKind::other;
    std::string name_;
};

}  // namespace linkmeter

template <>
struct fmt::formatter<linkmeter::ComponentId> : fmt::formatter<std::string_view> {
    auto format(const linkmeter::ComponentId& id, fmt::format_context& context) const {
        return fmt::formatter<std::string_view>::format(id.get_name(), context);
    }
};
