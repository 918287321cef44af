#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"

// Inputs of GPU selection. GPUs are identified by their index in the candidate list. Rates are
// unidirectional GB/s; zero means that the path failed or its theoretical peak is unknown.

namespace linkmeter {

using GpuList = std::vector<const Gpu*>;

struct PeerPath {
    double rate = 0;
    /// `rate` after merge_similar_rates. Selection compares this value, and reports show `rate`.
    double merged_rate = 0;
    int socket_link_count = 0;
    int link_count = 0;
};

struct PeerRates {
    /// If true, all rates are measurements; if false, all are theoretical peaks.
    bool is_measured = false;
    std::vector<std::vector<PeerPath>> paths;
};

/// A PCIe link, NUMA node or CPU package that the H2D traffic of several GPUs shares.
struct Bottleneck {
    enum class Kind : unsigned char { link, numa_node, package };

    Kind kind;
    std::vector<std::size_t> gpu_indices;
    std::optional<double> capacity;
};

struct HostRates {
    bool is_measured = false;
    std::vector<double> standalone_rates;
    std::vector<Bottleneck> bottlenecks;
};

PeerRates compute_peer_rates(const Run& run, const GpuList& gpus);
HostRates compute_host_rates(const Run& run, const GpuList& gpus);

/// Sorts `rates` into clusters that span at most 5%, and sets each rate to the highest rate of its
/// cluster, so that measurement noise does not affect the selection.
void merge_similar_rates(std::vector<double*> rates);

}  // namespace linkmeter
