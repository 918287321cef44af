#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/loader.hpp"
#include "model/run.hpp"

// With MIG, drivers before R570 expose one MIG instance to a process and no other GPU, and any
// driver may list a GPU's busy instance first. The affected GPUs are measured afterwards in
// isolated passes. An isolated pass starts a worker whose CUDA_VISIBLE_DEVICES names only the
// pass's GPUs.

namespace linkmeter {

struct IsolatedGpuPass {
    std::vector<std::string> gpu_ids;
    /// The CUDA_VISIBLE_DEVICES entry for each of `gpu_ids`.
    std::vector<std::string> device_names;
};

/// Plans one pass for each unmeasured MIG GPU and one for all hidden non-MIG GPUs, restricted to
/// `job_device_list`. `get_cuda_device_names` supplies the device names of a GPU without telemetry.
std::vector<IsolatedGpuPass> plan_isolated_passes(
    const Machine& machine, const std::optional<VisibleDeviceList>& job_device_list,
    const std::function<std::vector<std::string>(const Gpu&)>& get_cuda_device_names);

/// An ordinary run, which has no `suspect_results`, needs every pass. A remeasurement needs only
/// the passes with a GPU of a suspect result, or with a GPU that would otherwise be reported as
/// busy.
bool is_pass_needed(const IsolatedGpuPass& pass, const Machine& machine,
                    const std::vector<Result>& suspect_results);

/// Returns a pass for the GPUs of `pass` that follow the first GPU that the runtime did not list.
/// CUDA stops parsing its device list at that GPU, so the later GPUs are absent without a fault.
IsolatedGpuPass make_pass_for_unreached_gpus(const IsolatedGpuPass& pass,
                                             const Machine& observed_machine);

/// Adds the `results` of a pass over `gpu_ids` to `run`. They replace the placeholders: the skipped
/// results that the first worker recorded for the GPUs that it could not see.
void merge_pass_results(Run& run, const std::vector<std::string>& gpu_ids,
                        std::vector<Result> results);

}  // namespace linkmeter
