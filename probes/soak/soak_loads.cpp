#include "probes/soak/soak_loads.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "measure/data_mismatch_error.hpp"
#include "measure/gate.hpp"
#include "measure/locality.hpp"
#include "measure/measurement_context.hpp"
#include "measure/transfer_runner.hpp"
#include "probes/transfer/transfer_case.hpp"
#include "util/statistics.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using Gpus = std::vector<const Gpu*>;
using Transfers = std::vector<Transfer>;

/// Plans a transfer in each direction between every two directly linked GPUs, and a ring of
/// transfers through the remaining GPUs, which are connected only by a switch or PCIe.
Transfers plan_p2p_transfers(const Machine& machine, const Gpus& gpus) {
    std::set<std::pair<std::string, std::string>> gpu_id_pairs;
    std::vector<std::string> ring_gpu_ids;
    for (const auto* gpu : gpus) {
        const auto previous_pair_count = gpu_id_pairs.size();
        for (const auto& link : machine.links) {
            const auto* peer = machine.find_gpu(link.get_other_endpoint(gpu->id));
            if (link.has_endpoint(gpu->id) && std::ranges::count(gpus, peer) > 0) {
                gpu_id_pairs.emplace(gpu->id, peer->id);
            }
        }
        if (gpu_id_pairs.size() == previous_pair_count) {
            ring_gpu_ids.push_back(gpu->id);
        }
    }
    for (std::size_t i = 0; ring_gpu_ids.size() > 1 && i < ring_gpu_ids.size(); ++i) {
        gpu_id_pairs.emplace(ring_gpu_ids[i], ring_gpu_ids[(i + 1) % ring_gpu_ids.size()]);
    }
    Transfers transfers;
    for (const auto& [source, destination] : gpu_id_pairs) {
        transfers.push_back(
            {source, destination, source, Engine::copy_engine, MemoryKind::device, 128 * MiB});
    }
    return transfers;
}

void add_h2d_and_d2h(Transfers& transfers, const NumaNode& numa_node, const Gpu& gpu) {
    transfers.push_back(
        {numa_node.id, gpu.id, gpu.id, Engine::copy_engine, MemoryKind::pinned, 64 * MiB});
    transfers.push_back(reverse_transfer(transfers.back()));
}

/// Plans H2D and D2H transfers with a remote socket's memory. One GPU per ordered pair of sockets
/// is enough, because it saturates either the socket link or its own host link.
Transfers plan_cross_socket_transfers(const Machine& machine, const Gpus& gpus) {
    Transfers transfers;
    std::set<std::pair<std::string, std::string>> socket_pairs;
    for (const auto* gpu : gpus) {
        const auto& local_numa_node = find_nearest_memory_node(machine, *gpu);
        for (const auto* numa_node : list_usable_memory_nodes(machine)) {
            if (numa_node->kind == local_numa_node.kind &&
                numa_node->package_id != local_numa_node.package_id &&
                socket_pairs.emplace(local_numa_node.package_id, numa_node->package_id).second) {
                add_h2d_and_d2h(transfers, *numa_node, *gpu);
            }
        }
    }
    return transfers;
}

SoakLoad make_transfer_load(const Transfers& transfers) {
    return {make_transfer_case({ProbeId::soak, TrafficPattern::all_at_once}, transfers),
            [transfers](MeasurementContext& context, double seconds) {
                constexpr int unlimited_samples = 1'000'000;
                std::vector<Result> results(transfers.size());
                run_transfers(context, transfers, results,
                              {.sampling = {.min_samples = unlimited_samples,
                                            .max_samples = unlimited_samples,
                                            .max_seconds = seconds}});
                context.get_host_pool().release_arenas();
                for (std::size_t i = 0; i < results.size(); ++i) {
                    // A copy within one GPU counts bytes read plus bytes written.
                    if (auto& value = results[i].value;
                        value && transfers[i].source == transfers[i].destination) {
                        *value *= 2;
                    }
                }
                return results;
            }};
}

/// Runs and times the FMA kernels of one GPU during a burst.
class FmaLoad {
public:
    FmaLoad(GpuContext& gpu, Precision precision) : gpu_(&gpu), precision_(precision) {}

    void enqueue_kernel() {
        end_event_ = &gpu_->acquire_event();
        operation_count_ = gpu_->get_stream().run_multiply_add(precision_, round_count_);
        gpu_->get_stream().record_event(*end_event_);
    }

    /// Records the rate of the last kernel. An incorrect result or a timing error fails only this
    /// GPU's result.
    void collect_sample(const Gate& gate) {
        if (const auto failed_thread_index = gpu_->get_stream().take_kernel_result()) {
            failure_ = to_reason(make_fma_mismatch_error(*gpu_, *failed_thread_index));
        }
        try {
            const double seconds = std::max(gate.get_elapsed_seconds(*gpu_, *end_event_), 1e-6);
            rates_.push_back(operation_count_ / seconds / 1e9);
            // FP64 is 2 to 64 times slower than FP32, so scale `round_count_` to `kernel_seconds`.
            // Above 1e5 rounds, the sums are not exact and cannot be verified.
            round_count_ =
                static_cast<int>(std::clamp(round_count_ * kernel_seconds / seconds, 1.0, 1e5));
        } catch (const GpuTimingError& error) {
            failure_ = to_reason(error);
        }
    }

    [[nodiscard]] Result get_result() const {
        Result result;
        if (!failure_) {
            // The first kernel only calibrates the round count.
            record_estimate(result, {.median = compute_median({rates_.begin() + 1, rates_.end()})});
        } else {
            mark_unmeasured(result, Status::failed, *failure_);
        }
        return result;
    }

private:
    static constexpr double kernel_seconds = 0.02;

    GpuContext* gpu_;
    Precision precision_;
    int round_count_ = 64;
    double operation_count_ = 0;
    Event* end_event_ = nullptr;
    std::vector<double> rates_;
    std::optional<Reason> failure_;
};

std::vector<Result> run_fma_burst(MeasurementContext& context,
                                  const std::vector<std::string>& gpu_ids, Precision precision,
                                  double seconds) {
    std::vector<GpuContext*> gpus;
    std::vector<FmaLoad> fma_loads;
    fma_loads.reserve(gpu_ids.size());
    for (const auto& gpu_id : gpu_ids) {
        fma_loads.emplace_back(*gpus.emplace_back(&context.get_gpu(gpu_id)), precision);
    }
    const double end_time = context.get_time_seconds() + seconds;
    for (int kernel_count = 0; kernel_count < 2 || context.get_time_seconds() < end_time;
         ++kernel_count) {
        const auto gate = Gate::run_gated(context, gpus, [&](Gate& /*closed*/) {
            std::ranges::for_each(fma_loads, &FmaLoad::enqueue_kernel);
        });
        for (auto& fma_load : fma_loads) {
            fma_load.collect_sample(gate);
        }
        context.send_heartbeat();
    }
    std::vector<Result> results(fma_loads.size());
    std::ranges::transform(fma_loads, results.begin(), &FmaLoad::get_result);
    return results;
}

SoakLoad make_fma_load(const Gpus& gpus, Precision precision) {
    Case planned_case;
    for (const auto* gpu : gpus) {
        planned_case.gpu_ids.push_back(gpu->id);
        planned_case.results.push_back(
            {.probe = ProbeId::soak,
             .source = gpu->id,
             .destination = gpu->id,
             .method = Method::kernel,
             .memory = MemoryKind::device,
             .traffic_pattern = TrafficPattern::all_at_once,
             .metric = precision == Precision::fp32 ? Metric::fp32 : Metric::fp64,
             .executor = gpu->id,
             .unit = Unit::gigaflops});
    }
    return {planned_case, [gpu_ids = planned_case.gpu_ids, precision](MeasurementContext& context,
                                                                      double seconds) {
                return run_fma_burst(context, gpu_ids, precision, seconds);
            }};
}

}  // namespace

std::vector<SoakLoad> plan_soak_loads(const Machine& machine) {
    const auto gpus = list_measurable_gpus(machine);
    if (gpus.empty()) {
        return {};
    }
    Transfers host_transfers;
    Transfers local_copies;
    for (const auto* gpu : gpus) {
        add_h2d_and_d2h(host_transfers, find_nearest_memory_node(machine, *gpu), *gpu);
        local_copies.push_back(
            {gpu->id, gpu->id, gpu->id, Engine::kernel, MemoryKind::device, 256 * MiB});
    }
    std::vector loads{make_transfer_load(local_copies), make_fma_load(gpus, Precision::fp32),
                      make_fma_load(gpus, Precision::fp64)};
    // Host links run last so that they are not in a power-saving state when their status is read.
    for (const auto& transfers : {plan_p2p_transfers(machine, gpus), host_transfers,
                                  plan_cross_socket_transfers(machine, gpus)}) {
        if (!transfers.empty()) {
            loads.push_back(make_transfer_load(transfers));
        }
    }
    return loads;
}

}  // namespace linkmeter
