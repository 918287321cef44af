#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "measure/measurement_context.hpp"
#include "platform/platform.hpp"
#include "probes/registry.hpp"
#include "run/gpu_states.hpp"
#include "util/errors.hpp"

namespace linkmeter {

/// A node whose GPUs are opened in the test process, without a supervisor or a worker.
class InProcessNode {
public:
    /// If `replica_count` is positive, the node has only the first GPU, replicated that many times.
    explicit InProcessNode(Platform& platform, int replica_count = 0)
        : machine(platform.discover_machine()),
          placement(platform.make_placement()),
          cpu(platform.make_cpu(*placement)),
          context(machine, *placement, *cpu, [] {}) {
        const auto first_gpu = std::ranges::find(machine.gpus, GpuState::present, &Gpu::state);
        if (first_gpu == machine.gpus.end()) {
            no_gpu_reason = "no GPU found on the PCI bus";
            return;
        }
        const auto vendor = first_gpu->vendor;
        try {
            platform.configure_runtime(vendor, {.queue_count = 16});
            backend = platform.load_backend(vendor);
            devices = backend->list_devices();
        } catch (const std::exception& error) {
            no_gpu_reason = error.what();
        }
        assign_gpu_states(machine, {vendor, devices}, [](const Gpu&) { return ""; });
        std::erase_if(machine.gpus,
                      [](const Gpu& gpu) { return gpu.state != GpuState::measurable; });
        if (machine.gpus.empty()) {
            no_gpu_reason = "no GPU can be opened: " + no_gpu_reason;
            return;
        }
        if (replica_count > 0) {
            machine.gpus.assign(replica_count, Gpu(machine.gpus.front()));
            for (int replica_index = 0; replica_index < replica_count; ++replica_index) {
                machine.gpus[replica_index].id = "gpu" + std::to_string(replica_index);
            }
        }
        for (const auto& gpu : machine.gpus) {
            context.add_gpu(gpu.id, backend->open_device(*std::ranges::find(devices, gpu.bus_id,
                                                                            &DeviceInfo::bus_id)));
        }
    }

    std::vector<Result> measure_request(const Request& request) {
        std::vector<Result> results;
        for (auto& planned_case : plan_cases(machine, request)) {
            if (planned_case.measure_results) {
                try {
                    planned_case.measure_results(context, planned_case.results);
                } catch (const Unavailable& error) {
                    mark_unmeasured(planned_case.results.front(), Status::skipped,
                                    to_reason(error));
                }
                context.get_host_pool().release_arenas();
                results.insert(results.end(), planned_case.results.begin(),
                               planned_case.results.end());
            }
        }
        return results;
    }

    Machine machine;
    std::unique_ptr<Placement> placement;
    std::unique_ptr<Cpu> cpu;
    std::unique_ptr<Backend> backend;
    std::vector<DeviceInfo> devices;
    MeasurementContext context;
    std::string no_gpu_reason;
};

}  // namespace linkmeter
