#include "analysis/compare/rate_classifier.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "analysis/query/selection.hpp"
#include "model/component_id.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Returns the index of `value` in `display_order`, or the size of the list if it is absent.
template <class Enum>
int get_display_index(const OpenEnum<Enum>& value, std::initializer_list<Enum> display_order) {
    return static_cast<int>(std::ranges::find(display_order, value.get_enumerator()) -
                            display_order.begin());
}

/// Returns "launch" for `launch_latency`, for example.
std::string format_latency_metric(const OpenEnum<Metric>& metric) {
    const auto name = get_name(metric);
    return name.substr(0, name.rfind('_'));
}

std::string join_labels(std::vector<std::string> labels) {
    std::erase(labels, "");
    auto text = join_strings(labels, ", ");
    std::ranges::replace(text, '_', ' ');
    return text;
}

/// Classifies the distance of NUMA node `memory_node_id` from `local_numa_node_ids`, the NUMA nodes
/// that are local to the GPU or the cores that access the memory.
DistanceClass get_memory_distance(const Machine& machine, const Result& result,
                                  const std::string& memory_node_id,
                                  const std::vector<std::string>& local_numa_node_ids) {
    const bool is_placement_known = result.page_placement.empty() ||
                                    result.page_placement == placement_confirmed ||
                                    result.page_placement == placement_threads_not_bound;
    if (!is_placement_known && machine.packages.size() > 1) {
        return {4, "unverified placement"};
    }
    const auto* memory_node = machine.find_numa_node(memory_node_id);
    if (memory_node == nullptr || local_numa_node_ids.empty() ||
        std::ranges::count(local_numa_node_ids, memory_node_id) > 0) {
        return {};
    }
    const auto* local_numa_node = machine.find_numa_node(local_numa_node_ids.front());
    if (local_numa_node != nullptr && local_numa_node->kind != memory_node->kind) {
        return {
            3,
            to_upper_case(get_name(memory_node->kind)) +
                (local_numa_node->package_id == memory_node->package_id ? "" : " on other socket")};
    }
    return local_numa_node != nullptr && local_numa_node->package_id != memory_node->package_id
               ? DistanceClass{2, "other socket"}
               : DistanceClass{1, "other NUMA node"};
}

/// Derives `Quantity::conditions` from the method, memory kind, traffic pattern, variant and
/// runtime setting of `result`. `subject_index` orders the subjects within `topic`.
Quantity make_transfer_quantity(QuantityTopic topic, int subject_index, const std::string& subject,
                                const Result& result) {
    const bool is_latency = result.unit == Unit::nanoseconds;
    const bool is_pull =
        topic == QuantityTopic::peer && result.executor == result.destination && !is_latency;
    const bool should_show_variant = result.variant != variants::push &&
                                     result.variant != variants::pull && !is_summed_result(result);
    const bool is_duplex = result.traffic_pattern == TrafficPattern::duplex;
    const int memory_index = get_display_index(
        result.memory, {MemoryKind::device, MemoryKind::pinned, MemoryKind::pageable,
                        MemoryKind::staged, MemoryKind::write_combined, MemoryKind::managed});
    const int method_index =
        get_display_index(result.method, {Method::copy_engine, Method::kernel, Method::demand});
    return {.topic = is_latency ? QuantityTopic::latency : topic,
            .subject_sort_key = 100 * static_cast<int>(topic) + subject_index,
            .subject = subject,
            .conditions_sort_key =
                100 * memory_index + 10 * method_index + (is_duplex ? 2 : 0) + (is_pull ? 1 : 0),
            .conditions = join_labels(
                {get_name(result.method),
                 result.memory == MemoryKind::device ? "" : get_name(result.memory),
                 is_pull ? "pull" : "", is_duplex ? "duplex" : "",
                 should_show_variant ? result.variant : "",
                 is_latency ? format_latency_metric(result.metric) : "", result.runtime_setting}),
            .unit = get_name(result.unit)};
}

Quantity make_host_link_quantity(bool is_h2d, const DistanceClass& distance, const Result& result) {
    return make_transfer_quantity(QuantityTopic::host_link,
                                  (3 * distance.sort_key) + (is_h2d ? 0 : 1),
                                  join_labels({is_h2d ? "H2D" : "D2H", distance.label}), result);
}

std::optional<Quantity> classify_host_link_result(const Machine& machine, const Result& result) {
    const bool is_migration = result.method == Method::demand || result.method == Method::prefetch;
    if (result.memory == MemoryKind::write_combined || (is_migration && !result.variant.empty()) ||
        (is_migration &&
         (result.thread_count > 1 || result.traffic_pattern == TrafficPattern::duplex))) {
        return std::nullopt;
    }
    const int direction_index = is_destination_gpu(result) ? 0 : 1;
    if (is_summed_result(result)) {
        const bool is_remote = result.variant == variants::far;
        return make_transfer_quantity(
            QuantityTopic::host_link, 20 + direction_index + (is_remote ? 2 : 0),
            join_labels({direction_index == 0 ? "H2D to all GPUs" : "D2H from all GPUs",
                         is_remote ? "remote memory" : "", "sum"}),
            result);
    }
    const auto* gpu = machine.find_gpu(get_gpu_endpoint(result));
    const auto distance =
        get_memory_distance(machine, result, get_host_endpoint(result),
                            gpu != nullptr ? gpu->numa_node_ids : std::vector<std::string>{});
    return make_host_link_quantity(direction_index == 0, distance, result);
}

Quantity classify_gpu_result(const Machine& machine, const Result& result) {
    const auto* gpu = machine.find_gpu(result.source);
    const bool is_mig_instance = gpu != nullptr && !gpu->partitions.empty();
    const bool is_latency = result.unit == Unit::nanoseconds;
    const bool is_memory_metric =
        result.unit == Unit::gigabytes_per_second || result.metric == Metric::memory_latency;
    const auto operation_name =
        is_latency ? format_latency_metric(result.metric) : get_name(result.metric);
    Quantity quantity{.topic = is_latency ? QuantityTopic::latency : QuantityTopic::gpu_rates,
                      .subject_sort_key = 100 * static_cast<int>(QuantityTopic::gpu_rates) +
                                          (is_memory_metric ? 0 : 1),
                      .subject = is_memory_metric ? "GPU memory"
                                 : is_latency     ? "GPU call"
                                                  : to_upper_case(operation_name),
                      .conditions_sort_key = get_display_index(
                          result.metric, {Metric::read, Metric::write, Metric::copy}),
                      .unit = get_name(result.unit)};
    quantity.conditions =
        join_labels({is_memory_metric || !is_latency ? get_name(result.method) : "",
                     is_memory_metric == is_latency ? "" : operation_name, result.variant,
                     is_mig_instance ? "partition" : "", result.runtime_setting});
    return quantity;
}

std::optional<Quantity> classify_host_memory_result(const Machine& machine, const Result& result) {
    const int base_sort_key = 100 * static_cast<int>(QuantityTopic::host_memory);
    if (result.metric == Metric::core_latency) {
        return Quantity{QuantityTopic::latency,
                        base_sort_key + 9,
                        "core to core",
                        0,
                        join_labels({result.variant}),
                        "ns"};
    }
    if (result.variant != variants::main_memory) {
        return std::nullopt;
    }
    const bool is_latency = result.unit == Unit::nanoseconds;
    const auto distance = get_memory_distance(
        machine, result, result.source == result.executor ? result.destination : result.source,
        {result.executor.get_name()});
    return Quantity{
        .topic = is_latency ? QuantityTopic::latency : QuantityTopic::host_memory,
        .subject_sort_key = base_sort_key + distance.sort_key,
        .subject = is_latency              ? join_labels({"host memory", distance.label})
                   : distance.is_nearest() ? "local NUMA node"
                                           : distance.label,
        .conditions_sort_key = (result.thread_count > 1 ? 0 : 10) +
                               get_display_index(result.metric, {Metric::read, Metric::write}),
        .conditions = join_labels({result.thread_count > 1 ? "all cores" : "one core",
                                   is_latency ? "" : get_name(result.metric)}),
        .unit = get_name(result.unit)};
}

std::string format_endpoint_kind(const ComponentId& endpoint) {
    constexpr std::array labels{"CPU", "NUMA node", "GPU", "NIC", "drive", "switch", "host"};
    const auto index = static_cast<std::size_t>(endpoint.get_kind());
    return index < labels.size() ? labels.at(index) : endpoint.get_name();
}

/// Classifies a result of a probe that has no classification of its own. Two such results get the
/// same quantity only if all their parameters and the kinds of their endpoints are equal.
Quantity classify_generic_result(const Result& result) {
    const auto source_kind = format_endpoint_kind(result.source);
    return {
        .topic = QuantityTopic::other_probes,
        .subject = get_name(result.probe),
        .conditions = join_labels(
            {get_name(result.metric),
             result.source == result.destination
                 ? source_kind
                 : source_kind + " to " + format_endpoint_kind(result.destination),
             get_name(result.method), get_name(result.memory),
             result.traffic_pattern == TrafficPattern::single ? ""
                                                              : get_name(result.traffic_pattern),
             is_summed_result(result) ? "sum" : "", result.variant,
             result.thread_count > 0 ? format_count(result.thread_count, "thread") : "",
             result.reuse_count > 0 ? fmt::format("reuse {}", result.reuse_count) : "",
             result.runtime_setting}),
        .unit = get_name(result.unit)};
}

Result make_pinned_copy_case() {
    return {.method = Method::copy_engine,
            .memory = MemoryKind::pinned,
            .unit = Unit::gigabytes_per_second};
}

}  // namespace

bool is_summed_result(const Result& result) {
    return (result.traffic_pattern == TrafficPattern::all_gpus ||
            result.traffic_pattern == TrafficPattern::all_to_all) &&
           result.concurrency_group > 0 && result.unit == Unit::gigabytes_per_second;
}

std::optional<Quantity> RateClassifier::classify_result(const Result& result) const {
    // The transfers of a soak test and custom transfers may have overlapped with other transfers.
    constexpr std::array excluded_probes{ProbeId::soak, ProbeId::transfer, ProbeId::network};
    constexpr std::array classified_probes{
        ProbeId::host_device, ProbeId::affinity, ProbeId::unified_memory,
        ProbeId::peer,        ProbeId::gpu,      ProbeId::host_memory};
    const auto probe = result.probe.get_enumerator();
    if (result.metric == Metric::none || std::ranges::count(excluded_probes, probe) > 0) {
        return std::nullopt;
    }
    if (std::ranges::count(classified_probes, probe) == 0) {
        return classify_generic_result(result);
    }
    if (result.traffic_pattern != TrafficPattern::single &&
        result.traffic_pattern != TrafficPattern::duplex && !is_summed_result(result)) {
        return std::nullopt;
    }
    if (result.probe == ProbeId::host_memory) {
        return classify_host_memory_result(*machine_, result);
    }
    if (result.probe == ProbeId::gpu) {
        return classify_gpu_result(*machine_, result);
    }
    const bool is_source_gpu = result.source.is_gpu();
    if (is_source_gpu != is_destination_gpu(result)) {
        return classify_host_link_result(*machine_, result);
    }
    if (!is_source_gpu || result.source == result.destination) {
        return std::nullopt;
    }
    const auto distance = is_summed_result(result)
                              ? DistanceClass{9, "all to all, sum"}
                              : peer_distances_.get_distance(result.source, result.destination);
    return make_transfer_quantity(QuantityTopic::peer, distance.sort_key, distance.label, result);
}

Quantity make_gpu_kernel_quantity(Metric metric) {
    return classify_gpu_result(
        {}, {.method = Method::kernel, .metric = metric, .unit = Unit::gigabytes_per_second});
}

Quantity make_pinned_copy_quantity(bool is_h2d) {
    return make_host_link_quantity(is_h2d, {}, make_pinned_copy_case());
}

Quantity make_mean_h2d_d2h_quantity() {
    return make_transfer_quantity(QuantityTopic::host_link, 2, "mean of H2D and D2H",
                                  make_pinned_copy_case());
}

Quantity make_best_gpu_memory_quantity() {
    return make_gpu_kernel_quantity(Metric::best_access);
}

}  // namespace linkmeter
