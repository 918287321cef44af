#include <algorithm>
#include <ranges>
#include <utility>

#include "measure/locality.hpp"
#include "probes/host_memory/cache_hierarchy.hpp"
#include "probes/host_memory/memory_access.hpp"
#include "probes/probe_table.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Virtual machines under-report their caches, so use at least this working set if memory allows.
constexpr std::size_t min_preferred_working_set_bytes = 256 * MiB;

class HostMemoryPlanner {
public:
    HostMemoryPlanner(const Machine& machine, const Request& request)
        : machine_(&machine), request_(&request) {
        for (const auto& numa_node : machine.numa_nodes) {
            if (!numa_node.allowed_cores.empty()) {
                executor_numa_nodes_.push_back(&numa_node);
                min_uncached_bytes_ = std::max(
                    min_uncached_bytes_,
                    CacheHierarchy(machine, numa_node.allowed_cores).get_min_uncached_bytes());
            }
        }
        min_uncached_bytes_ = round_up(min_uncached_bytes_, 2 * MiB);
    }

    /// Adds all cases that access `memory_numa_node`. They are consecutive so that they share one
    /// scratch buffer.
    void add_numa_node_cases(const NumaNode& memory_numa_node) {
        if (!memory_numa_node.is_allowed || executor_numa_nodes_.empty()) {
            cases_.push_back(
                make_skipped_case(make_access_result({.memory_numa_node = memory_numa_node,
                                                      .executor_numa_node_id = memory_numa_node.id},
                                                     Metric::read, Unit::gigabytes_per_second),
                                  {ReasonCode::not_allocated,
                                   memory_numa_node.is_allowed
                                       ? "no CPU core is allocated to the job"
                                       : memory_numa_node.id + " is not allocated to the job"}));
            return;
        }
        const auto& nearest_numa_node = find_nearest_executor(memory_numa_node);
        for (const auto* executor_numa_node : executor_numa_nodes_) {
            if (executor_numa_node == &nearest_numa_node || request_->profile != Profile::quick) {
                add_numa_node_pair_cases(
                    {.memory_numa_node = memory_numa_node,
                     .executor_numa_node_id = executor_numa_node->id,
                     .cores = executor_numa_node->allowed_cores,
                     .helper_cores = nearest_numa_node.allowed_cores,
                     .bytes = std::max(min_uncached_bytes_, min_preferred_working_set_bytes),
                     .min_bytes = min_uncached_bytes_,
                     .scratch_buffer = scratch_buffer_});
            }
        }
        if (request_->profile != Profile::quick && request_->sizes.empty() &&
            std::ranges::count(swept_package_ids_, nearest_numa_node.package_id) == 0) {
            swept_package_ids_.push_back(nearest_numa_node.package_id);
            add_cache_sweep_cases({.memory_numa_node = memory_numa_node,
                                   .executor_numa_node_id = nearest_numa_node.id,
                                   .cores = nearest_numa_node.allowed_cores.take_first(1),
                                   .scratch_buffer = scratch_buffer_});
        }
    }

    Cases take_cases() {
        // Free the buffer after the last case, because other probes need the memory.
        auto reversed_cases = std::views::reverse(cases_);
        const auto last_measured_case = std::ranges::find_if(
            reversed_cases,
            [](const Case& candidate) { return candidate.measure_results != nullptr; });
        if (last_measured_case != reversed_cases.end()) {
            auto& last_measure_function = last_measured_case->measure_results;
            last_measure_function = [measure_results = last_measure_function,
                                     scratch_buffer = scratch_buffer_](MeasurementContext& context,
                                                                       auto& results) {
                const auto release_scratch = [](ScratchBuffer* buffer) {
                    buffer->release_memory();
                };
                const std::unique_ptr<ScratchBuffer, decltype(release_scratch)> release_guard(
                    scratch_buffer.get());
                measure_results(context, results);
            };
        }
        return std::move(cases_);
    }

private:
    [[nodiscard]] const NumaNode& find_nearest_executor(const NumaNode& memory_numa_node) const {
        return **std::ranges::max_element(executor_numa_nodes_, {}, [&](const NumaNode* numa_node) {
            return std::pair(numa_node->id == memory_numa_node.id,
                             numa_node->package_id == memory_numa_node.package_id);
        });
    }

    void add_numa_node_pair_cases(MemoryAccess access) {
        if (request_->sizes.empty()) {
            add_working_set_cases(access);
        }
        // Largest size first, so that its buffer is reused for the others.
        for (const auto size : std::views::reverse(request_->sizes)) {
            access.bytes = access.min_bytes = size;
            add_working_set_cases(access);
        }
    }

    void add_working_set_cases(MemoryAccess access) {
        add_bandwidth_cases(access);
        if (request_->profile == Profile::quick) {
            return;
        }
        if (access.cores.size() > 1) {
            access.cores = access.cores.take_first(1);
            add_bandwidth_cases(access);
        }
        cases_.push_back(make_host_latency_case(*machine_, access));
    }

    void add_bandwidth_cases(const MemoryAccess& access) {
        for (const auto metric : {Metric::read, Metric::write, Metric::copy}) {
            cases_.push_back(make_host_bandwidth_case(*machine_, access, metric));
        }
    }

    void add_cache_sweep_cases(MemoryAccess access) {
        const CacheHierarchy caches(*machine_, access.cores);
        auto sizes = caches.list_working_set_sizes();
        if (request_->profile == Profile::full) {
            for (std::size_t size = 4 * KiB;
                 size < std::min(caches.get_min_uncached_bytes(), min_preferred_working_set_bytes);
                 size *= 2) {
                if (std::ranges::count(sizes, size) == 0) {
                    sizes.push_back(size);
                }
            }
            std::ranges::sort(sizes);
        }
        for (const auto size : sizes) {
            access.bytes = access.min_bytes = size;
            cases_.push_back(make_host_latency_case(*machine_, access));
        }
    }

    const Machine* machine_;
    const Request* request_;
    std::vector<const NumaNode*> executor_numa_nodes_;
    /// The smallest working set that exceeds the caches of every NUMA node's cores by a factor
    /// of 4.
    std::size_t min_uncached_bytes_ = 0;
    std::vector<std::string> swept_package_ids_;
    std::shared_ptr<ScratchBuffer> scratch_buffer_ = std::make_shared<ScratchBuffer>();
    Cases cases_;
};

}  // namespace

Cases plan_host_memory(const Machine& machine, const Request& request) {
    HostMemoryPlanner planner(machine, request);
    for (const auto& numa_node : machine.numa_nodes) {
        if (is_host_memory(numa_node)) {
            planner.add_numa_node_cases(numa_node);
        }
    }
    auto cases = planner.take_cases();
    if (request.profile != Profile::quick) {
        std::ranges::move(plan_core_latency_cases(machine, request.profile),
                          std::back_inserter(cases));
    }
    return cases;
}

}  // namespace linkmeter
