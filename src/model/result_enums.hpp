#pragma once

#include <array>
#include <cstdint>

// The values of Result's fields that code refers to. docs/run-file.md describes them. The fields
// are OpenEnums, so a probe needs an enumerator only if code outside the probe refers to it.

namespace linkmeter {

enum class ProbeId : std::uint8_t {
    none,
    host_device,
    gpu,
    peer,
    affinity,
    unified_memory,
    host_memory,
    transfer,
    soak,
    network
};
constexpr auto get_enum_names(ProbeId /*tag*/) {
    return std::array{"",         "host_device",    "gpu",         "peer",
                      "affinity", "unified_memory", "host_memory", "transfer",
                      "soak",     "network"};
}

/// `fp32` and `fp64` occur in soak traces, and `tma` in imported results.
enum class Method : std::uint8_t {
    none,
    copy_engine,
    kernel,
    cpu,
    demand,
    prefetch,
    mpi,
    tma,
    fp32,
    fp64
};
constexpr auto get_enum_names(Method /*tag*/) {
    return std::array{"",         "copy_engine", "kernel", "cpu",  "demand",
                      "prefetch", "mpi",         "tma",    "fp32", "fp64"};
}

enum class MemoryKind : std::uint8_t {
    none,
    device,
    pinned,
    pageable,
    write_combined,
    staged,
    managed,
    system,
    host
};
constexpr auto get_enum_names(MemoryKind /*tag*/) {
    return std::array{"",       "device",  "pinned", "pageable", "write_combined",
                      "staged", "managed", "system", "host"};
}

/// Which transfers ran concurrently, or how they were issued. The less obvious values are:
/// - `duplex`: both directions of one path, concurrently.
/// - `submitter`: the thread that submits the copy is bound to the CPU package named in
///   Result::variant, while the memory stays local to the GPU.
/// - `set`: the concurrent transfers of one --transfer option.
/// - `new_buffers`, `kept_buffers`: the time of a transfer strategy includes, or excludes,
///   allocating and releasing its buffers.
/// - `all_at_once`: the concurrent load of a soak test.
/// - `trace`: one point of a soak test's time series, in CSV output only.
enum class TrafficPattern : std::uint8_t {
    none,
    single,
    duplex,
    strided,
    fan_in,
    fan_out,
    ring,
    all_to_all,
    all_gpus,
    submitter,
    set,
    new_buffers,
    kept_buffers,
    all_at_once,
    trace,
    bisection
};
constexpr auto get_enum_names(TrafficPattern /*tag*/) {
    return std::array{"",         "single",      "duplex",       "strided",     "fan_in",
                      "fan_out",  "ring",        "all_to_all",   "all_gpus",    "submitter",
                      "set",      "new_buffers", "kept_buffers", "all_at_once", "trace",
                      "bisection"};
}

/// `none` marks a result that only records why a whole probe did not run. `lowest` is the minimum
/// rate during a step of a soak test. `best_access` occurs only in comparisons, for the highest
/// GPU memory bandwidth of any access type.
enum class Metric : std::uint8_t {
    none,
    copy,
    read,
    write,
    fp32,
    fp64,
    total_time,
    copy_latency,
    memory_latency,
    core_latency,
    fault_latency,
    ping_pong_latency,
    launch_latency,
    launch_sync_latency,
    sync_latency,
    message_latency,
    best_access,
    lowest
};
constexpr auto get_enum_names(Metric /*tag*/) {
    return std::array{"",
                      "copy",
                      "read",
                      "write",
                      "fp32",
                      "fp64",
                      "total_time",
                      "copy_latency",
                      "memory_latency",
                      "core_latency",
                      "fault_latency",
                      "ping_pong_latency",
                      "launch_latency",
                      "launch_sync_latency",
                      "sync_latency",
                      "message_latency",
                      "best_access",
                      "lowest"};
}

enum class Unit : std::uint8_t { none, gigabytes_per_second, gigaflops, nanoseconds };
constexpr auto get_enum_names(Unit /*tag*/) {
    return std::array{"", "GB/s", "GFLOP/s", "ns"};
}

/// Values of Result::variant, which also holds free text such as a NIC port's name.
namespace variants {
inline constexpr const char* near = "near";
inline constexpr const char* far = "far";
inline constexpr const char* push = "push";
inline constexpr const char* pull = "pull";
inline constexpr const char* l2_cache = "L2";
inline constexpr const char* main_memory = "memory";
inline constexpr const char* same_cache = "same_cache";
inline constexpr const char* other_package = "other_package";
inline constexpr const char* mixed = "mixed";
inline constexpr const char* pageable = "pageable";
inline constexpr const char* pinned = "pinned";
inline constexpr const char* staged = "staged";
inline constexpr const char* zero_copy = "zero_copy";
inline constexpr const char* demand = "demand";
inline constexpr const char* prefetch = "prefetch";
inline constexpr const char* read_mostly = "read_mostly";
inline constexpr const char* stay_on_host = "stay_on_host";
}  // namespace variants

/// The value of Result::page_placement if the host buffer is on the requested NUMA node.
inline constexpr const char* placement_confirmed = "confirmed";
/// The value of Result::page_placement if the host buffer is on the requested NUMA node but the
/// threads could not be bound to the requested CPUs.
inline constexpr const char* placement_threads_not_bound = "threads not bound";

/// Values of Result::page_migration.
inline constexpr const char* pages_moved = "moved";
inline constexpr const char* pages_stayed = "stayed";

/// Values of Result::timer.
inline constexpr const char* device_timer = "device";
inline constexpr const char* host_timer = "host";

}  // namespace linkmeter
