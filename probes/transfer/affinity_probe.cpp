#include <algorithm>
#include <map>
#include <set>

#include "measure/locality.hpp"
#include "probes/probe_table.hpp"
#include "probes/transfer/transfer_case.hpp"

namespace linkmeter {
namespace {

std::vector<Engine> select_affinity_engines(const Request& request) {
    if (request.profile == Profile::full) {
        return {both_engines.begin(), both_engines.end()};
    }
    return {Engine::copy_engine};
}

/// An H2D transfer from `numa_node` to `gpu`. Its size is always the main size for the GPU's
/// nearest NUMA node, so that the results for different NUMA nodes are comparable.
Transfer make_h2d_transfer(const Machine& machine, const Request& request, const Gpu& gpu,
                           const NumaNode& numa_node, Engine engine) {
    const auto bytes =
        select_main_sizes(machine, request, find_nearest_memory_node(machine, gpu).id, gpu.id)
            .back();
    return {numa_node.id, gpu.id, gpu.id, engine, MemoryKind::pinned, bytes};
}

void add_numa_matrix_cases(Cases& cases, const Machine& machine, const Request& request) {
    for (const auto* numa_node : list_usable_memory_nodes(machine)) {
        for (const auto* gpu : list_measurable_gpus(machine)) {
            for (const auto engine : select_affinity_engines(request)) {
                const auto h2d_transfer =
                    make_h2d_transfer(machine, request, *gpu, *numa_node, engine);
                cases.push_back(make_transfer_case({ProbeId::affinity}, {h2d_transfer}));
                cases.push_back(
                    make_transfer_case({ProbeId::affinity}, {reverse_transfer(h2d_transfer)}));
            }
        }
    }
}

/// Runs the thread that enqueues the copies (the submitting thread) on each socket in turn, while
/// the memory stays local to the GPU. The thread's socket does not affect a large pinned copy, so
/// the cases are small-copy latency and a pageable copy.
void add_submitting_thread_cases(Cases& cases, const Machine& machine, const Request& request) {
    for (const auto* gpu : list_measurable_gpus(machine)) {
        const auto& local_numa_node = find_nearest_memory_node(machine, *gpu);
        std::map<std::string, const NumaNode*> numa_node_by_package_id;
        for (const auto& numa_node : machine.numa_nodes) {
            if (!numa_node.allowed_cores.empty() &&
                (&numa_node == &local_numa_node ||
                 !numa_node_by_package_id[numa_node.package_id])) {
                numa_node_by_package_id[numa_node.package_id] = &numa_node;
            }
        }
        if (numa_node_by_package_id.size() < 2) {
            return;
        }
        for (const auto& [package_id, numa_node] : numa_node_by_package_id) {
            const CaseLabel label{ProbeId::affinity, TrafficPattern::submitter, package_id};
            auto h2d_transfer =
                make_h2d_transfer(machine, request, *gpu, local_numa_node, Engine::copy_engine);
            cases.push_back(make_copy_latency_case(label, h2d_transfer, numa_node->id));
            h2d_transfer.memory_kind = MemoryKind::pageable;
            cases.push_back(make_transfer_case(label, {h2d_transfer}, numa_node->id));
        }
    }
}

/// Returns a NUMA node with the same kind of memory as `local_numa_node`: in the next package if
/// possible, else in the same package, else null. `gpu_index` distributes the GPUs round-robin over
/// the next package's NUMA nodes, so that the memory bandwidth of one NUMA node is not the
/// bottleneck.
const NumaNode* find_remote_memory_node(const Machine& machine, const NumaNode& local_numa_node,
                                        std::size_t gpu_index) {
    auto numa_nodes = list_usable_memory_nodes(machine);
    std::ranges::rotate(numa_nodes, std::ranges::find(numa_nodes, &local_numa_node));
    std::erase_if(numa_nodes, [&](const NumaNode* numa_node) {
        return numa_node == &local_numa_node || numa_node->kind != local_numa_node.kind;
    });
    const auto other_package_numa_node =
        std::ranges::find_if(numa_nodes, [&](const NumaNode* numa_node) {
            return numa_node->package_id != local_numa_node.package_id;
        });
    if (other_package_numa_node == numa_nodes.end()) {
        return numa_nodes.empty() ? nullptr : numa_nodes[numa_nodes.size() / 2];
    }
    std::erase_if(numa_nodes,
                  [package_id = (*other_package_numa_node)->package_id](const NumaNode* numa_node) {
                      return numa_node->package_id != package_id;
                  });
    return numa_nodes[gpu_index % numa_nodes.size()];
}

void add_all_gpus_cases(Cases& cases, const Machine& machine, const Request& request,
                        Engine engine) {
    const auto gpus = list_measurable_gpus(machine);
    std::map<std::string, std::vector<Transfer>, std::greater<>> transfers_by_distance;
    for (std::size_t i = 0; i < gpus.size(); ++i) {
        const auto& local_numa_node = find_nearest_memory_node(machine, *gpus[i]);
        transfers_by_distance[variants::near].push_back(
            make_h2d_transfer(machine, request, *gpus[i], local_numa_node, engine));
        if (const auto* remote_numa_node = find_remote_memory_node(machine, local_numa_node, i)) {
            transfers_by_distance[variants::far].push_back(
                make_h2d_transfer(machine, request, *gpus[i], *remote_numa_node, engine));
        }
    }
    for (auto& [distance, transfers] : transfers_by_distance) {
        if (transfers.size() > 1) {
            cases.push_back(make_transfer_case(
                {ProbeId::affinity, TrafficPattern::all_gpus, distance}, transfers));
            std::ranges::transform(transfers, transfers.begin(), reverse_transfer);
            cases.push_back(make_transfer_case(
                {ProbeId::affinity, TrafficPattern::all_gpus, distance}, transfers));
        }
    }
}

}  // namespace

Cases plan_affinity(const Machine& machine, const Request& request) {
    Cases cases;
    add_numa_matrix_cases(cases, machine, request);
    add_submitting_thread_cases(cases, machine, request);
    for (const auto engine : select_affinity_engines(request)) {
        add_all_gpus_cases(cases, machine, request, engine);
    }
    return cases;
}

}  // namespace linkmeter
