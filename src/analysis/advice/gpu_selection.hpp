#pragma once

#include <cstddef>
#include <optional>

#include "analysis/advice/selection_rates.hpp"

namespace linkmeter {

inline constexpr std::size_t max_candidate_gpu_count = 64;

struct GpuSelection {
    GpuList gpus;
    /// GB/s: the slowest pair's P2P bandwidth, or the total H2D bandwidth. Empty if unknown.
    std::optional<double> rate;
    /// The `rate` of the worst subset of idle GPUs. Empty if unknown or if the search was greedy.
    std::optional<double> worst_selection_rate;
    /// The rates are measurements, not theoretical peaks.
    bool is_measured = false;
    /// Every subset was scored. With more than 50,000 subsets, the search is greedy instead.
    bool is_exhaustive = true;
};

// Both functions select busy GPUs last and break ties by the lowest indices. `gpu_count` must be
// between 1 and `gpus.size()`.

/// Maximizes the slowest pair's bandwidth. Ties go to the fewest inter-socket links, then the
/// highest total bandwidth, the shortest routes and the fewest sockets.
GpuSelection select_gpus_for_peer_traffic(const Run& run, const GpuList& gpus,
                                          std::size_t gpu_count);

/// Maximizes total H2D bandwidth, capped by shared links and memory. Ties go to the least sharing
/// of PCIe links, then of NUMA nodes, then of sockets.
GpuSelection select_gpus_for_host_traffic(const Run& run, const GpuList& gpus,
                                          std::size_t gpu_count);

}  // namespace linkmeter
