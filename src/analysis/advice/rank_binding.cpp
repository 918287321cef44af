#include "analysis/advice/rank_binding.hpp"

#include "util/text.hpp"

namespace linkmeter {

RankBinding make_rank_binding(const Machine& machine, const Gpu* gpu,
                              const PreferredNumaNodes& preferred_numa_nodes, const CpuSet& cpus) {
    RankBinding binding{
        .gpu = gpu,
        .cpus = cpus,
        .memory_numa_node = select_memory_numa_node(machine, preferred_numa_nodes, cpus)};
    if (gpu != nullptr) {
        binding.nics = assign_nics_to_gpu(machine, *gpu);
    } else if (binding.memory_numa_node != nullptr) {
        binding.nics = find_nics_near_numa_node(machine, *binding.memory_numa_node);
    }
    if (const auto ports = join_strings(list_active_rdma_ports(binding.nics), ",");
        !ports.empty()) {
        // Without the leading '=', NCCL matches by prefix, and mlx5_1 would also select mlx5_10.
        binding.variables = {{"UCX_NET_DEVICES", ports}, {"NCCL_IB_HCA", "=" + ports}};
    }
    return binding;
}

}  // namespace linkmeter
