#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/advice/cpu_assignment.hpp"
#include "analysis/advice/nic_assignment.hpp"

namespace linkmeter {

/// Names and values of environment variables.
using EnvironmentAssignments = std::vector<std::pair<std::string, std::string>>;

/// The resources of one rank. Holds pointers into a Machine.
struct RankBinding {
    int rank = 0;
    /// Null if the rank has no GPU, or its visible device cannot be mapped to a physical GPU.
    const Gpu* gpu = nullptr;
    CpuSet cpus;
    /// Null to keep the kernel's default memory policy.
    const NumaNode* memory_numa_node = nullptr;
    Nics nics;
    EnvironmentAssignments variables;
};

/// The output of `exec --dry-run`. The bindings hold pointers into `run`.
struct LaunchTable {
    const Run* run;
    std::string launcher_name;
    std::size_t local_rank_count = 0;
    std::vector<RankBinding> rank_bindings;
    std::vector<std::string> notes;
};

/// Selects the NUMA node and the NICs for a rank that runs on `cpus`, and adds the environment
/// variables that make UCX and NCCL use those NICs.
RankBinding make_rank_binding(const Machine& machine, const Gpu* gpu,
                              const PreferredNumaNodes& preferred_numa_nodes, const CpuSet& cpus);

}  // namespace linkmeter
