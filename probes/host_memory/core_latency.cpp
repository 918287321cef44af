#include <algorithm>
#include <set>

#include "measure/data_mismatch_error.hpp"
#include "measure/measurement_context.hpp"
#include "measure/sampling.hpp"
#include "probes/host_memory/memory_access.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Allocated cores that share a NUMA node and a last-level cache.
struct CoreCluster {
    const NumaNode* numa_node = nullptr;
    const CpuSet* last_level_cache_cpus = nullptr;  ///< null if the caches are unknown
    std::vector<int> cores;
};

const CpuSet* find_last_level_cache_cpus(const Machine& machine, int core) {
    for (const auto& package : machine.packages) {
        for (const auto& cache_cpus : package.cpus_by_last_level_cache) {
            if (cache_cpus.contains(core)) {
                return &cache_cpus;
            }
        }
    }
    return nullptr;
}

std::vector<CoreCluster> build_core_clusters(const Machine& machine) {
    std::vector<CoreCluster> clusters;
    for (const auto& numa_node : machine.numa_nodes) {
        for (const int core : numa_node.allowed_cores.ids) {
            const auto* cache_cpus = find_last_level_cache_cpus(machine, core);
            const auto existing_cluster =
                std::ranges::find_if(clusters, [&](const CoreCluster& cluster) {
                    return cluster.numa_node == &numa_node &&
                           cluster.last_level_cache_cpus == cache_cpus;
                });
            (existing_cluster == clusters.end()
                 ? clusters.emplace_back(CoreCluster{&numa_node, cache_cpus})
                 : *existing_cluster)
                .cores.push_back(core);
        }
    }
    return clusters;
}

std::string classify_core_relation(const CoreCluster& a, const CoreCluster& b) {
    if (a.numa_node->package_id != b.numa_node->package_id) {
        return variants::other_package;
    }
    if (a.numa_node != b.numa_node) {
        return "other_numa";
    }
    if (a.last_level_cache_cpus != b.last_level_cache_cpus) {
        return "other_cache";
    }
    return a.last_level_cache_cpus ? variants::same_cache : "same_numa";
}

void measure_core_latency(MeasurementContext& context, const MemoryAccess& access, Result& result) {
    constexpr int round_count = 1000;
    constexpr SamplingRule rule{.min_samples = 11, .max_seconds = 0.01, .tolerance = 0.02};
    // A cache line's address selects the cache slice that tracks it, which affects the latency.
    // Each sample therefore uses a different line.
    constexpr std::size_t line_spacing_bytes = 128;
    constexpr std::size_t bytes = rule.max_samples * line_spacing_bytes;

    auto& cpu = context.get_cpu();
    const auto thread_team = cpu.make_team(access.cores);
    if (!thread_team->are_threads_bound()) {
        throw Unavailable("cannot bind threads to CPUs " + result.cpus);
    }
    const auto memory =
        context.get_placement().allocate_memory(bytes, access.memory_numa_node, PageKind::regular);
    std::byte* cache_line = memory.get();
    const auto measure_one_way_latency = [&] {
        cpu.fill_block({cache_line, sizeof(std::uint64_t)}, DataPattern{0}, StoreMode::cached);
        const double seconds = thread_team->run_on_all_threads([&](int thread_index) {
            if (!cpu.run_ping_pong(cache_line, thread_index, round_count)) {
                throw DataMismatchError(
                    "data mismatch: unexpected counter value in the ping-pong between CPUs " +
                    result.cpus);
            }
        });
        cache_line += line_spacing_bytes;
        return seconds * 1e9 / (2 * round_count);
    };
    record_estimate(result, collect_samples(context, rule, measure_one_way_latency));
    result.is_verified = true;
    result.page_placement = describe_access_placement(context, memory.get(), bytes,
                                                      access.memory_numa_node, *thread_team);
}

Case make_core_pair_case(const CoreCluster& a, int core_a, const CoreCluster& b, int core_b) {
    const MemoryAccess access{.memory_numa_node = *a.numa_node,
                              .executor_numa_node_id = a.numa_node->id,
                              .cores = {{std::min(core_a, core_b), std::max(core_a, core_b)}}};
    auto planned_result = make_access_result(access, Metric::core_latency, Unit::nanoseconds);
    planned_result.destination = b.numa_node->id;
    planned_result.variant = classify_core_relation(a, b);
    return {.results = {planned_result},
            .measure_results = [access](MeasurementContext& context, auto& results) {
                measure_core_latency(context, access, results.front());
            }};
}

}  // namespace

Cases plan_core_latency_cases(const Machine& machine, Profile profile) {
    const auto clusters = build_core_clusters(machine);
    Cases cases;
    std::set<std::string> seen_relations;
    const auto add_core_pair = [&](const CoreCluster& a, int core_a, const CoreCluster& b,
                                   int core_b) {
        if (seen_relations.insert(classify_core_relation(a, b)).second ||
            profile == Profile::full) {
            cases.push_back(make_core_pair_case(a, core_a, b, core_b));
        }
    };
    for (const auto& cluster : clusters) {
        for (std::size_t i = 1; i < cluster.cores.size(); ++i) {
            add_core_pair(cluster, cluster.cores.front(), cluster, cluster.cores[i]);
        }
    }
    for (auto a = clusters.begin(); a != clusters.end(); ++a) {
        for (auto b = a + 1; b != clusters.end(); ++b) {
            add_core_pair(*a, a->cores.front(), *b, b->cores.front());
        }
    }
    if (cases.empty() && !clusters.empty()) {
        const auto& numa_node = *clusters.front().numa_node;
        const auto reason =
            machine.count_cores() == 1
                ? Reason{ReasonCode::unsupported, "requires 2 CPU cores, but the host has only 1"}
                : Reason{ReasonCode::not_allocated,
                         "requires 2 CPU cores, but only 1 is allocated to the job"};
        cases.push_back(make_skipped_case(
            make_access_result(
                {.memory_numa_node = numa_node, .executor_numa_node_id = numa_node.id},
                Metric::core_latency, Unit::nanoseconds),
            reason));
    }
    return cases;
}

}  // namespace linkmeter
