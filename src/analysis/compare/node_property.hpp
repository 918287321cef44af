#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// One value of a NodeDescription, and the quantity that identifies it.

namespace linkmeter {

/// The report table that shows a quantity. The enumerators are in display order.
enum class QuantityTopic : std::uint8_t {
    components,
    node,
    gpu,
    peaks,
    host_link,
    peer,
    gpu_rates,
    host_memory,
    latency,
    other_probes,
    software
};
constexpr auto get_enum_names(QuantityTopic /*tag*/) {
    return std::array{"parts",     "node",        "gpu",     "peaks",        "host_link", "peer",
                      "gpu_rates", "host_memory", "latency", "other_probes", "software"};
}

constexpr bool is_measured_topic(QuantityTopic topic) {
    return topic > QuantityTopic::peaks && topic < QuantityTopic::software;
}

/// Identifies a property. Only properties with equal quantities are compared. The sort keys
/// determine the order of the rows within a topic.
struct Quantity {
    QuantityTopic topic = QuantityTopic::components;
    int subject_sort_key = 0;
    std::string subject;  ///< for example "H2D, other socket"
    int conditions_sort_key = 0;
    std::string conditions;  ///< for example "copy engine, pinned"
    std::string unit;

    auto operator<=>(const Quantity&) const = default;
};

/// The quantities that come from the hardware specification rather than from a measurement.
enum class SpecField : std::uint8_t {
    cpu_model,
    gpu_model,
    host_link,
    peer_link,
    socket_count,
    cores_per_socket,
    threads_per_socket,
    fp_units_per_socket,
    last_level_cache,
    host_memory,
    gpu_count,
    gpus_per_socket,
    nic_count,
    drive_count,
    gpu_memory,
    sm_count,
    blocks_per_sm,
    shared_memory_per_sm,
    registers_per_sm,
    gpu_l2_cache,
    host_memory_peak,
    host_link_peak,
    peer_peak,
    gpu_memory_peak,
    fp32_peak,
    fp64_peak,
    total_fp32_peak,
    total_fp64_peak
};
Quantity get_spec_quantity(SpecField field);

/// The document that a published value is taken from.
struct Publication {
    const char* title;
    const char* url;
};

struct NodeProperty {
    Quantity quantity;
    /// The median over equivalent components or paths. Unset for a text property, or if all cases
    /// failed.
    std::optional<double> value;
    std::string text;
    double lowest_value = 0;
    double highest_value = 0;
    /// Number of cases that failed or timed out.
    std::size_t failure_count = 0;
    const Publication* publication = nullptr;
    std::string remark;
    /// An auxiliary property is shown only if another node has a non-auxiliary property of the same
    /// quantity.
    bool is_auxiliary = false;
};

/// Computes the median and range of `values`, which must not be empty.
NodeProperty make_node_property(Quantity quantity, const std::vector<double>& values);

}  // namespace linkmeter
