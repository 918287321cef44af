#include "measure/locality.hpp"
#include "probes/probe_table.hpp"
#include "probes/transfer/transfer_case.hpp"

namespace linkmeter {
namespace {

void add_unidirectional_cases(Cases& cases, Transfer h2d_transfer,
                              const std::vector<std::size_t>& sizes) {
    for (const auto bytes : sizes) {
        h2d_transfer.bytes = bytes;
        cases.push_back(make_transfer_case({ProbeId::host_device}, {h2d_transfer}));
        cases.push_back(
            make_transfer_case({ProbeId::host_device}, {reverse_transfer(h2d_transfer)}));
    }
}

void add_bidirectional_cases(Cases& cases, Transfer h2d_transfer,
                             const std::vector<std::size_t>& sizes) {
    for (const auto bytes : sizes) {
        h2d_transfer.bytes = bytes;
        cases.push_back(make_transfer_case({ProbeId::host_device, TrafficPattern::duplex},
                                           {h2d_transfer, reverse_transfer(h2d_transfer)}));
    }
}

void add_host_link_cases(Cases& cases, const Machine& machine, const Request& request,
                         const Gpu& gpu) {
    const auto& numa_node_id = find_nearest_memory_node(machine, gpu).id;
    const auto make_transfer = [&](Engine engine, MemoryKind memory_kind) {
        return Transfer{numa_node_id, gpu.id, gpu.id, engine, memory_kind};
    };
    const bool is_full_profile = request.profile == Profile::full;
    const auto main_sizes = select_main_sizes(machine, request, numa_node_id, gpu.id);
    const auto sweep_sizes = select_sweep_sizes(request, main_sizes);
    const auto& secondary_case_sizes = is_full_profile ? sweep_sizes : main_sizes;

    for (const auto engine : both_engines) {
        add_unidirectional_cases(cases, make_transfer(engine, MemoryKind::pinned), sweep_sizes);
        add_bidirectional_cases(cases, make_transfer(engine, MemoryKind::pinned),
                                secondary_case_sizes);
    }
    cases.push_back(make_copy_latency_case({ProbeId::host_device},
                                           make_transfer(Engine::copy_engine, MemoryKind::pinned)));
    cases.push_back(make_copy_latency_case(
        {ProbeId::host_device},
        reverse_transfer(make_transfer(Engine::copy_engine, MemoryKind::pinned))));
    cases.push_back(make_memory_latency_case(machine, ProbeId::host_device, gpu.id, numa_node_id));
    if (request.profile == Profile::quick) {
        return;
    }
    add_unidirectional_cases(cases, make_transfer(Engine::copy_engine, MemoryKind::pageable),
                             secondary_case_sizes);
    add_unidirectional_cases(cases, make_transfer(Engine::copy_engine, MemoryKind::staged),
                             secondary_case_sizes);
    for (const auto engine : both_engines) {
        add_unidirectional_cases(cases, make_transfer(engine, MemoryKind::write_combined),
                                 secondary_case_sizes);
        if (is_full_profile) {
            add_bidirectional_cases(cases, make_transfer(engine, MemoryKind::write_combined),
                                    main_sizes);
            add_strided_cases(cases, {ProbeId::host_device},
                              make_transfer(engine, MemoryKind::pinned));
            add_strided_cases(cases, {ProbeId::host_device},
                              reverse_transfer(make_transfer(engine, MemoryKind::pinned)));
        }
    }
}

}  // namespace

Cases plan_host_device(const Machine& machine, const Request& request) {
    Cases cases;
    for (const auto* gpu : list_measurable_gpus(machine)) {
        add_host_link_cases(cases, machine, request, *gpu);
    }
    return cases;
}

}  // namespace linkmeter
