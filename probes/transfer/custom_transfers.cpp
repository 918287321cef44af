#include "probes/transfer/custom_transfers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "measure/locality.hpp"
#include "probes/transfer/transfer_case.hpp"
#include "probes/transfer/transfer_syntax.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

void require_endpoint(const Machine& machine, const std::string& component_id) {
    const auto* numa_node = machine.find_numa_node(component_id);
    if (numa_node == nullptr && machine.find_gpu(component_id) == nullptr) {
        throw InputError(fmt::format("--transfer: {} does not exist on this node", component_id));
    }
    if (numa_node != nullptr &&
        std::ranges::count(list_usable_memory_nodes(machine), numa_node) == 0) {
        throw InputError(fmt::format(
            "--transfer: {} has no host memory that is allocated to the job", component_id));
    }
}

Case plan_concurrent_transfers(const Machine& machine, std::vector<Transfer> transfers,
                               std::size_t default_bytes) {
    for (auto& transfer : transfers) {
        for (const auto& component_id :
             {transfer.source, transfer.destination, transfer.executor}) {
            require_endpoint(machine, component_id);
        }
        if (transfer.bytes == 0) {
            transfer.bytes =
                default_bytes != 0
                    ? default_bytes
                    : select_main_sizes(machine, {}, transfer.source, transfer.destination).back();
        }
    }
    const auto traffic_pattern =
        transfers.size() > 1 ? TrafficPattern::set : TrafficPattern::single;
    auto planned_case = make_transfer_case({ProbeId::transfer, traffic_pattern}, transfers);
    for (const auto& gpu_id : planned_case.gpu_ids) {
        if (const auto& gpu = *machine.find_gpu(gpu_id); gpu.state != GpuState::measurable) {
            planned_case.measure_results = nullptr;
            for (auto& result : planned_case.results) {
                mark_gpu_unavailable(result, gpu);
            }
        }
    }
    return planned_case;
}

}  // namespace

Cases plan_custom_transfers(const Machine& machine, const Request& request) {
    Cases cases;
    for (const auto& transfer_argument : request.transfer_arguments) {
        for (const auto bytes :
             request.sizes.empty() ? std::vector<std::size_t>{0} : request.sizes) {
            cases.push_back(
                plan_concurrent_transfers(machine, parse_transfers(transfer_argument), bytes));
        }
    }
    return cases;
}

}  // namespace linkmeter
