#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "model/machine.hpp"
#include "model/result.hpp"

namespace linkmeter {

/// Defines which results count as the same measurement. The scope selects the Result fields that
/// are copied into a CaseKey, and how GPUs are identified in the key.
enum class KeyScope : std::uint8_t {
    /// Within one run: ignores the size, thread count, reuse count and runtime setting.
    same_run,
    /// Between runs of one host: GPUs are identified by PCI bus id, because a missing GPU changes
    /// the component ids ("gpu3") of the GPUs after it.
    same_host,
    /// Between hosts with identical hardware: GPUs are identified by component id.
    fleet,
    /// Between components of one host: ignores the endpoints, the executor and the CPUs.
    siblings,
    /// Between a run and another tool's output: like `same_run`, but also ignores the executor and
    /// the CPUs.
    imported,
};

/// The identity of a measurement. Fields that the KeyScope ignores have their default values.
struct CaseKey {
    OpenEnum<ProbeId> probe;
    ComponentId source;
    ComponentId destination;
    ComponentId executor;
    OpenEnum<Method> method;
    OpenEnum<MemoryKind> memory;
    OpenEnum<TrafficPattern> traffic_pattern;
    OpenEnum<Metric> metric;
    std::size_t bytes = 0;
    std::string variant;
    std::string cpus;
    int thread_count = 0;
    int reuse_count = 0;
    std::string runtime_setting;
    /// The value of describe_partition_dependency for the result.
    std::string partition_size;

    bool operator==(const CaseKey&) const = default;
    std::strong_ordering operator<=>(const CaseKey&) const = default;
};

CaseKey make_case_key(const Machine& machine, const Result& result, KeyScope scope);

/// Describes the size of the measured MIG instance or compute partition of `gpu` by its SM count
/// and memory bus width. Returns an empty string if `gpu` has no partitions.
std::string describe_partition_size(const Gpu& gpu);

/// Returns describe_partition_size of the executor if the value of `result` depends on that size,
/// and otherwise an empty string.
std::string describe_partition_dependency(const Machine& machine, const Result& result);

}  // namespace linkmeter

template <>
struct std::hash<linkmeter::CaseKey> {
    std::size_t operator()(const linkmeter::CaseKey& key) const;
};
