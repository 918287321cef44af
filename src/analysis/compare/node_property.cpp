#include "analysis/compare/node_property.hpp"

#include <algorithm>

#include "util/statistics.hpp"

namespace linkmeter {

Quantity get_spec_quantity(SpecField field) {
    struct SpecLabel {
        QuantityTopic topic;
        const char* subject;
        const char* unit;
    };
    using enum QuantityTopic;
    constexpr auto labels = std::to_array<SpecLabel>({
        {components, "CPU", ""},
        {components, "GPU", ""},
        {components, "host to GPU", ""},
        {components, "nearest GPUs", ""},
        {node, "sockets", ""},
        {node, "cores per socket", ""},
        {node, "threads per socket", ""},
        {node, "FP units per socket", ""},
        {node, "last-level cache per socket", "MiB"},
        {node, "host memory", "GiB"},
        {node, "GPUs", ""},
        {node, "GPUs per socket", ""},
        {node, "NICs", ""},
        {node, "NVMe drives", ""},
        {gpu, "memory", "GiB"},
        {gpu, "SMs", ""},
        {gpu, "blocks per SM", ""},
        {gpu, "shared memory per SM", "KiB"},
        {gpu, "registers per SM", "K"},
        {gpu, "L2 cache", "MiB"},
        {peaks, "host memory", "GB/s"},
        {peaks, "host to GPU", "GB/s"},
        {peaks, "nearest GPUs", "GB/s"},
        {peaks, "GPU memory", "GB/s"},
        {peaks, "FP32 per GPU", "TFLOP/s"},
        {peaks, "FP64 per GPU", "TFLOP/s"},
        {peaks, "FP32 of all GPUs", "TFLOP/s"},
        {peaks, "FP64 of all GPUs", "TFLOP/s"},
    });
    static_assert(labels.size() == static_cast<std::size_t>(SpecField::total_fp64_peak) + 1);
    const auto& label = labels.at(static_cast<std::size_t>(field));
    // Odd sort keys are left free for the theoretical peaks of the more distant GPU pairs.
    return {.topic = label.topic,
            .subject_sort_key = 2 * static_cast<int>(field),
            .subject = label.subject,
            .unit = label.unit};
}

NodeProperty make_node_property(Quantity quantity, const std::vector<double>& values) {
    const auto [lowest_value, highest_value] = std::ranges::minmax(values);
    return {.quantity = std::move(quantity),
            .value = compute_median(values),
            .lowest_value = lowest_value,
            .highest_value = highest_value};
}

}  // namespace linkmeter
