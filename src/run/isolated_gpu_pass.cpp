#include "run/isolated_gpu_pass.hpp"

#include <algorithm>
#include <utility>

#include "probes/cross_checks.hpp"
#include "probes/registry.hpp"
#include "run/gpu_states.hpp"

namespace linkmeter {
namespace {

/// Returns the UUIDs of the GPU's idle MIG instances, or the GPU's UUID if it has no instances.
/// UUIDs that `job_device_list` does not include are omitted.
std::vector<std::string> list_available_uuids(
    const Gpu& gpu, const std::optional<VisibleDeviceList>& job_device_list) {
    const auto is_allocated = [&](const std::string& uuid) {
        return !job_device_list ||
               std::ranges::any_of(job_device_list->entries, [&](const std::string& entry) {
                   return is_uuid_prefix(entry, uuid) || is_uuid_prefix(entry, gpu.uuid);
               });
    };
    std::vector<std::string> uuids;
    for (const auto& instance : gpu.partitions) {
        if (instance.process_description.empty() && is_allocated(instance.uuid)) {
            uuids.push_back(instance.uuid);
        }
    }
    if (gpu.partitions.empty() && is_allocated(gpu.uuid)) {
        uuids.push_back(gpu.uuid);
    }
    return uuids;
}

bool matches_placeholder(const Result& result, const Result& placeholder) {
    if (placeholder.metric != Metric::none) {
        return is_same_case(result, placeholder);
    }
    return result.probe == placeholder.probe &&
           (placeholder.source.empty() || placeholder.source == result.source ||
            placeholder.source == result.destination);
}

}  // namespace

std::vector<IsolatedGpuPass> plan_isolated_passes(
    const Machine& machine, const std::optional<VisibleDeviceList>& job_device_list,
    const std::function<std::vector<std::string>(const Gpu&)>& get_cuda_device_names) {
    std::vector<IsolatedGpuPass> passes;
    IsolatedGpuPass non_mig_pass;
    for (const auto& gpu : machine.gpus) {
        const bool is_first_instance_busy = gpu.state == GpuState::busy && has_mig_instances(gpu);
        if (gpu.reason.code != ReasonCode::hidden_by_mig && !is_first_instance_busy) {
            continue;
        }
        // Without telemetry the GPU has no UUID, and the names come from the kernel driver's files.
        // Those names cannot be matched with the entries of a job's device list, so they are used
        // only if the job has no list.
        const auto device_names = gpu.uuid.empty() && !job_device_list
                                      ? get_cuda_device_names(gpu)
                                      : list_available_uuids(gpu, job_device_list);
        if (!device_names.empty()) {
            auto& pass =
                device_names.front().starts_with("MIG-") ? passes.emplace_back() : non_mig_pass;
            pass.gpu_ids.push_back(gpu.id);
            pass.device_names.push_back(device_names.front());
        }
    }
    if (!non_mig_pass.gpu_ids.empty()) {
        passes.push_back(non_mig_pass);
    }
    return passes;
}

bool is_pass_needed(const IsolatedGpuPass& pass, const Machine& machine,
                    const std::vector<Result>& suspect_results) {
    return suspect_results.empty() ||
           std::ranges::any_of(pass.gpu_ids, [&](const std::string& gpu_id) {
               return machine.find_gpu(gpu_id)->state == GpuState::busy ||
                      std::ranges::any_of(suspect_results, [&](const Result& suspect_result) {
                          return suspect_result.source == gpu_id ||
                                 suspect_result.destination == gpu_id;
                      });
           });
}

IsolatedGpuPass make_pass_for_unreached_gpus(const IsolatedGpuPass& pass,
                                             const Machine& observed_machine) {
    IsolatedGpuPass remaining_pass;
    bool has_found_missing_gpu = false;
    for (std::size_t i = 0; i < pass.gpu_ids.size(); ++i) {
        if (!observed_machine.find_gpu(pass.gpu_ids[i])->ordinal &&
            std::exchange(has_found_missing_gpu, true)) {
            remaining_pass.gpu_ids.push_back(pass.gpu_ids[i]);
            remaining_pass.device_names.push_back(pass.device_names[i]);
        }
    }
    return remaining_pass;
}

void merge_pass_results(Run& run, const std::vector<std::string>& gpu_ids,
                        std::vector<Result> results) {
    std::erase_if(run.results, [&](const Result& existing_result) {
        return existing_result.status == Status::skipped &&
               std::ranges::any_of(results, [&](const Result& pass_result) {
                   return matches_placeholder(pass_result, existing_result);
               });
    });
    int group_offset = 0;
    for (auto& existing_result : run.results) {
        group_offset = std::max(group_offset, existing_result.concurrency_group);
        if (existing_result.metric != Metric::none ||
            std::ranges::count(gpu_ids, existing_result.source.get_name()) == 0) {
            continue;
        }
        auto gpu = *run.machine.find_gpu(existing_result.source);
        gpu.reason = gpu.state == GpuState::measurable ? make_hidden_by_mig_reason() : gpu.reason;
        mark_gpu_unavailable(existing_result, gpu);
    }
    for (auto& result : results) {
        result.concurrency_group += result.concurrency_group > 0 ? group_offset : 0;
        run.results.push_back(std::move(result));
    }
}

}  // namespace linkmeter
