#pragma once

#include <string_view>

#include "model/gpu_spec.hpp"

namespace linkmeter::gpu {

/// An architecture's throughput per clock cycle. A zero field is unknown, and leaves the
/// theoretical peak that depends on the field unset.
struct ThroughputPerCycle {
    double fp32_lanes_per_sm = 0;  ///< a lane executes one FMA per cycle
    double fp64_lanes_per_sm = 0;
    int memory_transfers_per_cycle = 0;  ///< per cycle of the runtime's reported memory clock
};

/// Source: the instruction throughput table of the CUDA C++ Programming Guide. The memory formula
/// applies to dedicated GPU memory, so an integrated GPU such as GB10 gets no theoretical memory
/// peak.
constexpr ThroughputPerCycle get_nvidia_throughput(int compute_capability, int fp32_to_fp64_ratio,
                                                   bool is_integrated = false) {
    constexpr int newest_known_capability = 121;
    double lane_count =
        compute_capability == 60 || (compute_capability >= 70 && compute_capability <= 80) ? 64
                                                                                           : 128;
    lane_count =
        compute_capability < 50 || compute_capability > newest_known_capability ? 0 : lane_count;
    return {.fp32_lanes_per_sm = lane_count,
            .fp64_lanes_per_sm = fp32_to_fp64_ratio > 0 ? lane_count / fp32_to_fp64_ratio : 0,
            .memory_transfers_per_cycle = is_integrated ? 0 : 2};
}

/// Source: the Instinct data sheets. FP32 includes packed FMAs on gfx90a and later.
constexpr ThroughputPerCycle get_amd_throughput(std::string_view architecture) {
    if (architecture == "gfx906" || architecture == "gfx908") {
        return {.fp32_lanes_per_sm = 64, .fp64_lanes_per_sm = 32, .memory_transfers_per_cycle = 2};
    }
    if (architecture == "gfx90a") {
        return {.fp32_lanes_per_sm = 128, .fp64_lanes_per_sm = 64, .memory_transfers_per_cycle = 2};
    }
    if (architecture == "gfx942" || architecture == "gfx950") {
        return {.fp32_lanes_per_sm = 128, .fp64_lanes_per_sm = 64, .memory_transfers_per_cycle = 4};
    }
    return {};
}

inline void set_theoretical_peaks(GpuSpec& spec, ThroughputPerCycle throughput) {
    const auto to_optional_peak = [](double peak) {
        return peak > 0 ? std::optional(peak) : std::nullopt;
    };
    const double gflops_per_lane = 2 * spec.sm_count * spec.clock_mhz / 1e3;
    spec.fp32_peak = to_optional_peak(throughput.fp32_lanes_per_sm * gflops_per_lane);
    spec.fp64_peak = to_optional_peak(throughput.fp64_lanes_per_sm * gflops_per_lane);
    spec.memory_peak = to_optional_peak(throughput.memory_transfers_per_cycle *
                                        spec.memory_clock_mhz * spec.memory_bus_bits / 8 / 1e3);
}

}  // namespace linkmeter::gpu
