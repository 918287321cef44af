#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "model/run.hpp"

// Simulating every node would be too slow. Each node model and each fault is simulated once without
// noise; a fleet node is a copy of such a run with random noise added.

namespace linkmeter::sim {

/// Runs the quick profile through the real supervisor, without noise.
Run simulate_noiseless_run(const std::string& node_model,
                           const std::vector<std::string>& faults = {});

/// Returns `run` with realistic noise and a host name such as "node00017".
Run copy_with_noise(Run run, std::size_t node_number, std::uint64_t seed = 1);

/// Multiplies the H2D and D2H rates of `gpu_id`, or of all GPUs if it is empty, by `factor`.
void scale_host_link(Run& run, const std::string& gpu_id, double factor);
/// Lowers the PCIe generation of every GPU slot by one and halves the host transfer rates.
void downgrade_pcie_slots(Run& run);
/// Renumbers the GPUs consecutively, as a real node does after a GPU has fallen off the bus.
void renumber_gpus(Run& run);

/// Returns a result on gpu0 of a probe and a metric that have no enumerator: "gemm" and "fp16".
Result make_unknown_probe_result(double gigaflops);

struct InjectedFault {
    std::string description;
    /// Empty for a node-level fault.
    std::string faulty_component_id;
    Run run;
};

/// Returns ten faults on `dgx-h100` and `pcie-8` nodes.
std::vector<InjectedFault> make_injected_faults();

}  // namespace linkmeter::sim
