#include <algorithm>
#include <set>

#include "measure/locality.hpp"
#include "model/component_id.hpp"
#include "probes/probe_table.hpp"
#include "probes/transfer/transfer_case.hpp"
#include "probes/unified_memory/unified_cases.hpp"
#include "topology/routes.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t unified_main_bytes = 64 * MiB;
constexpr std::array paging_modes{PagingMode::demand, PagingMode::prefetch};

class UnifiedMemoryPlanner {
public:
    UnifiedMemoryPlanner(const Machine& machine, const Request& request)
        : machine_(&machine),
          request_(&request),
          is_full_profile_(request.profile == Profile::full),
          is_quick_profile_(request.profile == Profile::quick) {}

    Cases plan_cases() && {
        const auto gpus = list_measurable_gpus(*machine_);
        // Paging depends on the driver and the link, so measure one GPU per model and theoretical
        // peak of the link. The full profile measures every GPU.
        std::set<std::pair<std::string, std::optional<double>>> seen_configurations;
        const auto is_new_configuration = [&](const Gpu& gpu, const std::string& host_or_peer_id) {
            const auto configuration_name =
                gpu.name + (machine_->find_gpu(host_or_peer_id) != nullptr ? " pair" : "");
            return seen_configurations
                       .emplace(configuration_name, find_route(*machine_, host_or_peer_id, gpu.id)
                                                        .value_or(Route{})
                                                        .peak_bandwidth)
                       .second ||
                   is_full_profile_;
        };
        for (const auto* gpu : gpus) {
            if (const auto& numa_node = find_nearest_memory_node(*machine_, *gpu);
                is_new_configuration(*gpu, numa_node.id)) {
                add_host_cases(*gpu, numa_node);
            }
        }
        for (const auto* source : gpus) {
            for (const auto* destination : gpus) {
                if (source < destination && is_new_configuration(*destination, source->id)) {
                    add_gpu_pair_cases(*source, *destination);
                }
            }
        }
        return std::move(cases_);
    }

private:
    [[nodiscard]] std::vector<std::size_t> get_main_sizes() const {
        return request_->sizes.empty() ? std::vector{unified_main_bytes} : request_->sizes;
    }

    [[nodiscard]] std::vector<std::size_t> get_sweep_sizes(std::size_t full_profile_factor) const {
        if (!request_->sizes.empty()) {
            return get_main_sizes();
        }
        auto sizes = make_size_sweep(4 * KiB, unified_main_bytes,
                                     is_full_profile_ ? full_profile_factor : 32);
        if (is_full_profile_) {
            sizes.insert(sizes.end(), {256 * MiB, GiB});
        }
        return sizes;
    }

    static std::vector<UnifiedEndpoints> list_xnack_variants(const std::string& host_or_peer_id,
                                                             const Gpu& gpu) {
        if (gpu.spec && gpu.spec->has_xnack) {
            return {{host_or_peer_id, gpu.id, true}, {host_or_peer_id, gpu.id, false}};
        }
        return {{host_or_peer_id, gpu.id}};
    }

    /// Adds each paging mode, and an explicit copy of the same size for comparison.
    void add_bandwidth_cases(const std::string& host_or_peer_id, const Gpu& gpu,
                             const std::vector<std::size_t>& sizes) {
        const bool is_p2p = machine_->find_gpu(host_or_peer_id) != nullptr;
        const auto bidirectional_sizes = get_main_sizes();
        for (const auto bytes : sizes) {
            const bool has_bidirectional_cases =
                std::ranges::count(bidirectional_sizes, bytes) > 0 ||
                (is_full_profile_ && bytes >= 4 * MiB && bytes < GiB);
            const auto memory_kind = is_p2p ? MemoryKind::device : MemoryKind::pinned;
            const Transfer to_gpu_transfer{
                host_or_peer_id,     gpu.id,      is_p2p ? host_or_peer_id : gpu.id,
                Engine::copy_engine, memory_kind, bytes};
            const Transfer from_gpu_transfer{
                gpu.id, host_or_peer_id, gpu.id, Engine::copy_engine, memory_kind, bytes};
            cases_.push_back(make_transfer_case({ProbeId::unified_memory}, {to_gpu_transfer}));
            cases_.push_back(make_transfer_case({ProbeId::unified_memory}, {from_gpu_transfer}));
            if (has_bidirectional_cases) {
                cases_.push_back(
                    make_transfer_case({ProbeId::unified_memory, TrafficPattern::duplex},
                                       {to_gpu_transfer, from_gpu_transfer}));
            }
            for (const auto& endpoints : list_xnack_variants(host_or_peer_id, gpu)) {
                for (const auto paging_mode : paging_modes) {
                    cases_.push_back(make_migration_case(
                        {endpoints, MigrationDirection::to_gpu, paging_mode, bytes}));
                    cases_.push_back(make_migration_case(
                        {endpoints, MigrationDirection::from_gpu, paging_mode, bytes}));
                    if (has_bidirectional_cases) {
                        cases_.push_back(make_migration_case(
                            {endpoints, MigrationDirection::bidirectional, paging_mode, bytes}));
                    }
                }
            }
        }
    }

    void add_gpu_pair_cases(const Gpu& source, const Gpu& destination) {
        add_bandwidth_cases(source.id, destination,
                            is_quick_profile_ ? get_main_sizes() : get_sweep_sizes(8));
        for (const auto& endpoints : list_xnack_variants(source.id, destination)) {
            cases_.push_back(make_ping_pong_case(endpoints));
        }
    }

    void add_host_cases(const Gpu& gpu, const NumaNode& numa_node) {
        add_bandwidth_cases(numa_node.id, gpu,
                            is_quick_profile_ ? get_main_sizes() : get_sweep_sizes(4));
        add_strategy_cases(gpu, numa_node);
        if (is_quick_profile_) {
            return;
        }
        const auto bytes = get_main_sizes().back();
        const auto core_count =
            static_cast<std::size_t>(find_nearest_cores(*machine_, numa_node).size());
        for (const auto& endpoints : list_xnack_variants(numa_node.id, gpu)) {
            // Each thread's partition is at least one huge page.
            const auto max_thread_count =
                std::clamp<std::size_t>(bytes / (2 * MiB), 1, std::max<std::size_t>(core_count, 1));
            for (const auto thread_count :
                 make_size_sweep(1, max_thread_count, is_full_profile_ ? 2 : 4)) {
                if (thread_count > 1) {
                    cases_.push_back(
                        make_migration_case({.endpoints = endpoints,
                                             .direction = MigrationDirection::from_gpu,
                                             .bytes = bytes,
                                             .thread_count = static_cast<int>(thread_count)}));
                }
            }
            for (const auto advice : {MemoryAdvice::prefer_host, MemoryAdvice::read_mostly}) {
                cases_.push_back(make_migration_case(
                    {.endpoints = endpoints, .bytes = bytes, .advice = advice}));
            }
            for (const auto direction :
                 {MigrationDirection::to_gpu, MigrationDirection::from_gpu}) {
                cases_.push_back(make_migration_case(
                    {endpoints, direction, PagingMode::demand, bytes, Backing::system}));
            }
            cases_.push_back(make_fault_latency_case(endpoints));
            cases_.push_back(make_ping_pong_case(endpoints));
        }
    }

    void add_strategy_cases(const Gpu& gpu, const NumaNode& numa_node) {
        const auto reuse_counts =
            request_->reuse_counts.empty() ? std::vector{1, 4, 16} : request_->reuse_counts;
        // Runtimes suballocate small buffers from 2 MiB blocks and inline up to 64 KiB of pageable
        // memory in the copy command. The time is discontinuous at 64 KiB and at 2 MiB, so
        // `coarse_sizes` has sizes close to both.
        const auto coarse_sizes = std::vector{4 * KiB, 24 * KiB, 64 * KiB, 80 * KiB, 320 * KiB,
                                              MiB,     2 * MiB,  8 * MiB,  32 * MiB};
        const auto sizes =
            is_full_profile_ || !request_->sizes.empty() ? get_sweep_sizes(2) : coarse_sizes;
        for (const bool uses_new_buffers : {false, true}) {
            for (const auto bytes : sizes) {
                using enum Strategy;
                const UnifiedEndpoints default_endpoints{numa_node.id, gpu.id};
                cases_.push_back(make_strategy_case(default_endpoints,
                                                    {pageable, pinned, zero_copy}, uses_new_buffers,
                                                    bytes, reuse_counts));
                cases_.push_back(make_strategy_case(default_endpoints, {staged}, uses_new_buffers,
                                                    bytes, reuse_counts));
                for (const auto& endpoints : list_xnack_variants(numa_node.id, gpu)) {
                    for (const auto strategy : {demand, prefetch}) {
                        cases_.push_back(make_strategy_case(endpoints, {strategy}, uses_new_buffers,
                                                            bytes, reuse_counts));
                    }
                }
            }
        }
    }

    const Machine* machine_;
    const Request* request_;
    bool is_full_profile_;
    bool is_quick_profile_;
    Cases cases_;
};

}  // namespace

std::vector<std::string> UnifiedEndpoints::list_gpu_ids() const {
    return is_gpu_id(host_or_peer_id) ? std::vector{host_or_peer_id, gpu_id} : std::vector{gpu_id};
}

Case UnifiedEndpoints::make_case(std::vector<Result> results,
                                 decltype(Case::measure_results) measure_results) const {
    for (auto& result : results) {
        result.probe = ProbeId::unified_memory;
        result.runtime_setting = !is_xnack_enabled   ? ""
                                 : *is_xnack_enabled ? "HSA_XNACK=1"
                                                     : "HSA_XNACK=0";
    }
    return {.results = std::move(results),
            .gpu_ids = list_gpu_ids(),
            .measure_results = std::move(measure_results),
            .queue_count = 2,
            .is_xnack_enabled = is_xnack_enabled};
}

Cases plan_unified_memory(const Machine& machine, const Request& request) {
    return UnifiedMemoryPlanner(machine, request).plan_cases();
}

}  // namespace linkmeter
