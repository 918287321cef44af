#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "analysis/advice/gpu_selection.hpp"
#include "analysis/advice/rank_binding.hpp"
#include "analysis/query/placement_effect.hpp"

namespace linkmeter {

/// A NUMA node that is not local to a GPU, and how the topology says that it differs from the
/// GPU's local NUMA node. No measurement is involved.
struct RemoteNumaNode {
    std::string numa_node_id;
    bool crosses_sockets = false;
    /// The theoretical peak from the local NUMA node divided by the theoretical peak from this NUMA
    /// node. Empty unless both are known and the local peak is higher.
    std::optional<double> peak_ratio;
};

struct GpuAdvice {
    /// The binding of a rank that has this GPU and all allocated cores near it.
    RankBinding binding;
    PreferredNumaNodes preferred_numa_nodes;
    std::optional<PlacementEffect> measured_penalty;
    /// Empty if all host memory is equally near the GPU.
    std::optional<RemoteNumaNode> farthest_numa_node;
};

/// The bindings of a job with one rank per GPU.
struct JobAdvice {
    std::vector<RankBinding> rank_bindings;
    /// The environment variables of each rank select its GPU. False if that needs UUIDs (the run's
    /// ordinals are not node-wide) and a GPU has no UUID or is partitioned.
    bool has_gpu_selection_variables = false;
    /// The run was allocated the whole node. The value of each rank's first environment variable is
    /// then the node-wide ordinal of the rank's GPU.
    bool has_whole_node = false;
};

/// The output of `advise`. Holds pointers into the Run that was passed to compute_advice.
struct Advice {
    /// One entry for each GPU that a job can use.
    std::vector<GpuAdvice> gpu_advice;
    std::optional<GpuSelection> p2p_selection;
    std::optional<GpuSelection> h2d_selection;
};

/// If `gpu_count` is set, also selects that many GPUs. Throws InputError if the node has fewer
/// usable GPUs than `gpu_count`.
Advice compute_advice(const Run& run, std::optional<std::size_t> gpu_count);

JobAdvice compute_job_advice(const Run& run, const GpuList& gpus);

}  // namespace linkmeter
