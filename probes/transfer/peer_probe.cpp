#include <algorithm>
#include <bit>
#include <set>

#include "probes/probe_table.hpp"
#include "probes/transfer/transfer_case.hpp"
#include "topology/routes.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using Gpus = std::vector<const Gpu*>;

Transfer make_push_transfer(const Gpu* source, const Gpu* destination, Engine engine,
                            std::size_t bytes = 0) {
    return {source->id, destination->id, source->id, engine, MemoryKind::device, bytes};
}

Transfer make_pull_transfer(const Gpu* source, const Gpu* destination, Engine engine,
                            std::size_t bytes) {
    return {source->id, destination->id, destination->id, engine, MemoryKind::device, bytes};
}

/// The sorted link descriptions of a route, which identify its type. The standard profile runs the
/// size sweep only for the first GPU pair of each route type.
std::vector<std::string> describe_route_links(const Machine& machine, const std::string& source_id,
                                              const std::string& destination_id) {
    const auto route = find_route(machine, source_id, destination_id).value_or(Route{});
    std::vector<std::string> link_descriptions(route.links.size());
    std::ranges::transform(route.links, link_descriptions.begin(),
                           [](const Link* link) { return describe_link(*link); });
    std::ranges::sort(link_descriptions);
    return link_descriptions;
}

class PeerPlanner {
public:
    PeerPlanner(const Machine& machine, const Request& request)
        : machine_(&machine), request_(&request), gpus_(list_measurable_gpus(machine)) {}

    Cases plan_cases() && {
        const bool is_quick_profile = request_->profile == Profile::quick;
        // Staged copies run first, while P2P access is still disabled, because changing P2P access
        // takes milliseconds per GPU pair.
        if (!is_quick_profile) {
            for_each_pair(&PeerPlanner::add_staged_cases);
        }
        for_each_pair(&PeerPlanner::add_direct_cases);
        if (!is_quick_profile && gpus_.size() > 2) {
            for (const auto engine : both_engines) {
                add_concurrent_cases(engine);
            }
        }
        return std::move(cases_);
    }

private:
    void for_each_pair(void (PeerPlanner::*add_cases)(const Gpu*, const Gpu*)) {
        for (const auto* source : gpus_) {
            for (const auto* destination : gpus_) {
                if (source != destination) {
                    (this->*add_cases)(source, destination);
                }
            }
        }
    }

    void add_staged_cases(const Gpu* source, const Gpu* destination) {
        // A staged copy is slower than a direct copy, so 64 MiB, the smallest main size, is enough.
        for (const auto bytes : request_->sizes.empty() ? std::vector{64 * MiB} : request_->sizes) {
            auto transfer = make_push_transfer(source, destination, Engine::copy_engine, bytes);
            transfer.memory_kind = MemoryKind::staged;
            cases_.push_back(make_transfer_case({ProbeId::peer}, {transfer}));
        }
    }

    void add_direct_cases(const Gpu* source, const Gpu* destination) {
        const auto main_sizes =
            select_main_sizes(*machine_, *request_, source->id, destination->id);
        const bool is_full_profile = request_->profile == Profile::full;
        const bool is_new_route_type =
            seen_route_types_.insert(describe_route_links(*machine_, source->id, destination->id))
                .second;
        const auto sweep_sizes = select_sweep_sizes(*request_, main_sizes);
        const auto& push_sizes = is_full_profile || is_new_route_type ? sweep_sizes : main_sizes;
        for (const auto engine : both_engines) {
            for (const auto bytes : push_sizes) {
                cases_.push_back(
                    make_transfer_case({ProbeId::peer, TrafficPattern::single, variants::push},
                                       {make_push_transfer(source, destination, engine, bytes)}));
            }
            for (const auto bytes : main_sizes) {
                if (request_->profile != Profile::quick) {
                    cases_.push_back(make_transfer_case(
                        {ProbeId::peer, TrafficPattern::single, variants::pull},
                        {make_pull_transfer(source, destination, engine, bytes)}));
                }
                if (source < destination) {
                    add_bidirectional_pair_cases(source, destination, engine, bytes);
                }
            }
            if (is_full_profile && is_new_route_type) {
                add_strided_cases(cases_, {ProbeId::peer},
                                  make_push_transfer(source, destination, engine));
            }
        }
        cases_.push_back(
            make_copy_latency_case({ProbeId::peer, TrafficPattern::single, variants::push},
                                   make_push_transfer(source, destination, Engine::copy_engine)));
        cases_.push_back(
            make_memory_latency_case(*machine_, ProbeId::peer, destination->id, source->id));
    }

    void add_bidirectional_pair_cases(const Gpu* a, const Gpu* b, Engine engine,
                                      std::size_t bytes) {
        cases_.push_back(make_transfer_case(
            {ProbeId::peer, TrafficPattern::duplex, variants::push},
            {make_push_transfer(a, b, engine, bytes), make_push_transfer(b, a, engine, bytes)}));
        if (request_->profile == Profile::full) {
            cases_.push_back(
                make_transfer_case({ProbeId::peer, TrafficPattern::duplex, variants::pull},
                                   {make_pull_transfer(a, b, engine, bytes),
                                    make_pull_transfer(b, a, engine, bytes)}));
        }
    }

    void add_concurrent_cases(Engine engine) {
        // The peers divide one total size, so memory use per GPU does not grow with the GPU count.
        const auto total_bytes = request_->sizes.empty() ? 512 * MiB : request_->sizes.back();
        const auto bytes_per_peer =
            std::max<std::size_t>(1, std::bit_floor(total_bytes / (gpus_.size() - 1)));
        std::vector<Transfer> ring;
        std::vector<Transfer> all_to_all;
        for (std::size_t i = 0; i < gpus_.size(); ++i) {
            std::vector<Transfer> fan_out;
            std::vector<Transfer> fan_in;
            for (const auto* peer : gpus_) {
                if (peer != gpus_[i]) {
                    fan_out.push_back(make_push_transfer(gpus_[i], peer, engine, bytes_per_peer));
                    fan_in.push_back(make_push_transfer(peer, gpus_[i], engine, bytes_per_peer));
                }
            }
            cases_.push_back(make_transfer_case(
                {ProbeId::peer, TrafficPattern::fan_out, variants::push}, fan_out));
            cases_.push_back(make_transfer_case(
                {ProbeId::peer, TrafficPattern::fan_in, variants::push}, fan_in));
            all_to_all.insert(all_to_all.end(), fan_out.begin(), fan_out.end());
            const auto* next_gpu = gpus_[(i + 1) % gpus_.size()];
            ring.push_back(make_push_transfer(
                gpus_[i], next_gpu, engine,
                select_main_sizes(*machine_, *request_, gpus_[i]->id, next_gpu->id).back()));
        }
        cases_.push_back(
            make_transfer_case({ProbeId::peer, TrafficPattern::ring, variants::push}, ring));
        cases_.push_back(make_transfer_case(
            {ProbeId::peer, TrafficPattern::all_to_all, variants::push}, all_to_all));
    }

    const Machine* machine_;
    const Request* request_;
    Gpus gpus_;
    std::set<std::vector<std::string>> seen_route_types_;
    Cases cases_;
};

}  // namespace

Cases plan_peer(const Machine& machine, const Request& request) {
    return PeerPlanner(machine, request).plan_cases();
}

}  // namespace linkmeter
