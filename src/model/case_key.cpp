#include "model/case_key.hpp"

#include <fmt/format.h>

#include <string_view>

namespace linkmeter {

CaseKey make_case_key(const Machine& machine, const Result& result, KeyScope scope) {
    const auto to_key_id = [&](const ComponentId& id) {
        const auto* gpu =
            scope == KeyScope::same_host && id.is_gpu() ? machine.find_gpu(id) : nullptr;
        return gpu != nullptr && !gpu->bus_id.empty() ? ComponentId(gpu->bus_id) : id;
    };
    CaseKey key{.probe = result.probe,
                .source = to_key_id(result.source),
                .destination = to_key_id(result.destination),
                .executor = to_key_id(result.executor),
                .method = result.method,
                .memory = result.memory,
                .traffic_pattern = result.traffic_pattern,
                .metric = result.metric,
                .variant = result.variant,
                .cpus = result.cpus};
    if (scope == KeyScope::siblings || scope == KeyScope::imported) {
        // An affinity result repeats a host_device case from another NUMA node, so the keys match.
        if (key.probe == ProbeId::affinity) {
            key.probe = ProbeId::host_device;
        }
        key.executor = {};
        key.cpus.clear();
    }
    if (scope == KeyScope::siblings) {
        key.source = {};
        key.destination = {};
    }
    if (scope == KeyScope::same_run || scope == KeyScope::imported) {
        return key;
    }
    // The key omits the size of a main memory case, which depends on how much memory was free.
    if (result.probe != ProbeId::host_memory || result.variant != variants::main_memory) {
        key.bytes = result.bytes;
    }
    key.thread_count = result.thread_count;
    key.reuse_count = result.reuse_count;
    key.runtime_setting = result.runtime_setting;
    key.partition_size = describe_partition_dependency(machine, result);
    return key;
}

std::string describe_partition_size(const Gpu& gpu) {
    if (gpu.partitions.empty()) {
        return {};
    }
    return gpu.spec ? fmt::format("{} SMs, {} bits", gpu.spec->sm_count, gpu.spec->memory_bus_bits)
                    : gpu.partitions.front().name;
}

std::string describe_partition_dependency(const Machine& machine, const Result& result) {
    // Kernels and copies within one GPU use only the partition's SMs and memory. A bidirectional
    // copy is affected too: the smallest MIG instances have one copy engine for both directions.
    const bool depends_on_partition = result.method == Method::kernel ||
                                      result.source == result.destination ||
                                      result.traffic_pattern == TrafficPattern::duplex;
    const auto* gpu = depends_on_partition ? machine.find_gpu(result.executor) : nullptr;
    return gpu != nullptr ? describe_partition_size(*gpu) : "";
}

}  // namespace linkmeter

std::size_t std::hash<linkmeter::CaseKey>::operator()(const linkmeter::CaseKey& key) const {
    // The fields that are not hashed rarely distinguish two keys. operator== still compares them.
    std::size_t combined_hash = key.bytes;
    for (const auto field : std::initializer_list<std::string_view>{
             key.source, key.destination, key.executor, key.method.get_view(),
             key.memory.get_view(), key.traffic_pattern.get_view(), key.metric.get_view(),
             key.variant}) {
        combined_hash = (combined_hash * 31) + std::hash<std::string_view>{}(field);
    }
    return combined_hash;
}
