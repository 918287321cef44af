#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace linkmeter {

/// Device properties from the GPU runtime, and the theoretical peaks derived from them. Under MIG
/// or compute partitioning, all fields describe the measured partition, not the whole GPU.
struct GpuSpec {
    std::string architecture;  ///< such as "sm_90" or "gfx90a"
    int sm_count = 0;
    int blocks_per_sm = 0;  ///< 0 if the runtime does not report it
    int threads_per_sm = 0;
    int registers_per_sm = 0;
    std::size_t shared_bytes_per_sm = 0;
    std::size_t l2_bytes = 0;
    std::size_t memory_bytes = 0;
    int memory_bus_bits = 0;
    int copy_engine_count = 0;
    double clock_mhz = 0;
    double memory_clock_mhz = 0;
    std::optional<double> memory_peak;  ///< GB/s
    std::optional<double> fp32_peak;    ///< GFLOP/s with FMA instructions, not matrix units
    std::optional<double> fp64_peak;
    /// The GPU supports XNACK (retry after a page fault), which is selected at runtime start-up.
    bool has_xnack = false;

    bool operator==(const GpuSpec&) const = default;
};

}  // namespace linkmeter
