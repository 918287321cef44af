#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/advice/rank_binding.hpp"
#include "launch/local_job.hpp"
#include "launch/visible_devices.hpp"
#include "os/environment.hpp"

namespace linkmeter {

struct LaunchOptions {
    /// Component ids, PCI bus ids or UUIDs. Empty selects all GPUs allocated to the job.
    std::vector<std::string> gpu_selectors;
    /// Each rank also sees the job's other GPUs, listed after the rank's own GPU.
    bool keeps_all_gpus_visible = false;
};

/// The bindings of a node's ranks. Every rank computes the same plan independently, so no
/// communication is needed. Holds pointers into the Run.
class LaunchPlan {
public:
    /// Throws InputError if `options.gpu_selectors` names a GPU that is not allocated to the job.
    LaunchPlan(const Run& run, LocalJob job, Environment environment, const LaunchOptions& options);

    /// `allowed_cpus_by_rank[rank]` of the job must not be empty.
    [[nodiscard]] RankBinding get_binding(int rank) const;
    /// Returns the reasons why `binding` is not optimal, if any.
    [[nodiscard]] std::vector<std::string> get_warnings(const RankBinding& binding) const;

private:
    [[nodiscard]] PreferredNumaNodes get_preferred_numa_nodes(const Gpu* gpu) const;
    [[nodiscard]] bool has_one_rank_per_gpu(std::size_t rank_count) const;
    [[nodiscard]] const Gpu* get_rank_gpu(std::size_t rank) const;
    [[nodiscard]] CpuSet get_rank_cpus(int rank) const;
    void restrict_to_requested_gpus(const std::vector<std::string>& gpu_selectors);
    void assign_gpus();

    const Machine* machine_;
    LocalJob job_;
    Environment environment_;
    bool keeps_all_gpus_visible_;
    std::map<std::string, PreferredNumaNodes> preferred_numa_nodes_by_gpu_;
    VisibleDevices visible_devices_;
    /// The scheduler hides the other ranks' GPUs from this rank, as Slurm's --gpus-per-task does.
    bool are_only_own_gpus_visible_;
    /// The size of a device group: consecutive visible devices that a rank receives together.
    std::size_t gpus_per_rank_ = 1;
    /// Empty if no device is visible.
    std::vector<std::size_t> device_group_index_by_rank_;
    /// Results of assign_cpus_to_ranks, keyed by the CPUs that were divided. A dry run would
    /// otherwise repeat the same computation for every rank.
    mutable std::map<std::vector<int>, std::vector<CpuSet>> cpu_assignment_cache_;
};

}  // namespace linkmeter
