#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "probes/case.hpp"

// To add a probe, declare its planner here, add a row to `probe_table`, and define the planner in a
// new source file under probes/. `--probe`, its help text and shell completion, the profiles,
// evaluation and the reports need no edit. docs/architecture.md has an example.

namespace linkmeter {

struct ProbeDescriptor {
    /// The argument of `--probe`. The registry stores it in the `probe` field of every planned
    /// result, so a probe needs a ProbeId enumerator only if other code refers to it.
    std::string_view name;
    /// Returns the probe's cases. The function must be deterministic and must not access any
    /// hardware. It plans only for measurable GPUs; the registry adds an unmeasured result for
    /// every other GPU.
    Cases (*plan_probe)(const Machine&, const Request&);
    /// The smallest profile that includes the probe.
    Profile minimum_profile;
    /// If this is 0, the probe also runs in every profile on a host without usable GPUs.
    std::size_t required_gpu_count;
};

/// H2D and D2H transfers between each GPU and its nearest NUMA node.
Cases plan_host_device(const Machine& machine, const Request& request);
/// Per-GPU memory bandwidth, latency, FMA throughput and launch latency.
Cases plan_gpu(const Machine& machine, const Request& request);
/// P2P transfers, pairwise and concurrent.
Cases plan_peer(const Machine& machine, const Request& request);
/// The effect of NUMA placement of memory and threads on each GPU, alone and concurrently.
Cases plan_affinity(const Machine& machine, const Request& request);
/// Managed and system memory, and the end-to-end time of each data transfer strategy.
Cases plan_unified_memory(const Machine& machine, const Request& request);
/// CPU measurements of host memory bandwidth, memory latency and core-to-core latency.
Cases plan_host_memory(const Machine& machine, const Request& request);

/// All probes, in execution order.
inline constexpr auto probe_table = std::to_array<ProbeDescriptor>({
    {"host_device", plan_host_device, Profile::quick, 1},
    {"gpu", plan_gpu, Profile::quick, 1},
    {"peer", plan_peer, Profile::quick, 2},
    {"affinity", plan_affinity, Profile::standard, 1},
    {"unified_memory", plan_unified_memory, Profile::standard, 1},
    {"host_memory", plan_host_memory, Profile::standard, 0},
});

}  // namespace linkmeter
