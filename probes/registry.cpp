#include "probes/registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "probes/cross_checks.hpp"
#include "probes/probe_table.hpp"
#include "probes/transfer/custom_transfers.hpp"
#include "probes/transfer/transfer_syntax.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

bool is_requested_by_name(const ProbeDescriptor& probe, const Request& request) {
    return std::ranges::count(request.probe_names, probe.name) > 0;
}

bool is_selection_by_profile(const Request& request) {
    return request.probe_names.empty() && request.transfer_arguments.empty();
}

bool is_probe_selected(const ProbeDescriptor& probe, const Machine& machine,
                       const Request& request) {
    if (!is_selection_by_profile(request)) {
        return is_requested_by_name(probe, request);
    }
    // A host memory test and a job on the GPUs would compete for memory bandwidth, so a smaller
    // profile adds the test only if no job can be using a GPU.
    return request.profile >= probe.minimum_profile ||
           (probe.required_gpu_count == 0 && is_host_only(machine));
}

/// Results that record why the probe did not run on a GPU, or did not run at all.
Case make_unavailable_gpus_case(const ProbeDescriptor& probe, const Machine& machine) {
    Case planned_case;
    for (const auto& gpu : machine.gpus) {
        if (gpu.state != GpuState::measurable) {
            mark_gpu_unavailable(
                planned_case.results.emplace_back(Result{.source = gpu.id, .destination = gpu.id}),
                gpu);
        }
    }
    // If GPUs are present but none is measurable, the results above give the reasons.
    const auto measurable_gpu_count = list_measurable_gpus(machine).size();
    if (machine.gpus.size() < probe.required_gpu_count ||
        (measurable_gpu_count > 0 && measurable_gpu_count < probe.required_gpu_count)) {
        mark_unmeasured(planned_case.results.emplace_back(), Status::skipped,
                        {ReasonCode::unsupported,
                         machine.gpus.empty() ? "no GPU found on the PCI bus"
                                              : fmt::format("requires at least {} usable GPUs",
                                                            probe.required_gpu_count)});
    }
    return planned_case;
}

/// A planner marks the results of a concurrent case with any nonzero `concurrency_group`. This
/// function replaces that mark with a number that is unique to the case.
void assign_group_numbers(Cases& cases) {
    int concurrent_case_count = 0;
    for (auto& planned_case : cases) {
        const bool is_concurrent =
            !planned_case.results.empty() && planned_case.results.front().concurrency_group > 0;
        concurrent_case_count += is_concurrent ? 1 : 0;
        for (auto& result : planned_case.results) {
            result.concurrency_group = is_concurrent ? concurrent_case_count : 0;
        }
    }
}

}  // namespace

std::vector<std::string> list_probe_names() {
    std::vector<std::string> names(probe_table.size());
    std::ranges::transform(probe_table, names.begin(), &ProbeDescriptor::name);
    return names;
}

void validate_request(const Request& request) {
    const auto names = list_probe_names();
    for (const auto& requested_name : request.probe_names) {
        if (parse_enum<ProbeId>(requested_name) == ProbeId::network) {
            throw InputError("--probe network requires MPI: run `mpirun linkmeter cluster`");
        }
        if (std::ranges::count(names, requested_name) == 0) {
            throw InputError(fmt::format("--probe: unknown probe '{}'; choose from {}",
                                         requested_name, join_strings(names, ", ")));
        }
    }
    for (const auto& transfer_argument : request.transfer_arguments) {
        parse_transfers(transfer_argument);
    }
}

bool needs_gpu_runtime(const Request& request) {
    return request.probe_names.empty() || !request.transfer_arguments.empty() ||
           std::ranges::any_of(probe_table, [&](const ProbeDescriptor& probe) {
               return probe.required_gpu_count > 0 && is_requested_by_name(probe, request);
           });
}

bool is_host_only(const Machine& machine) {
    return std::ranges::none_of(machine.gpus, [](const Gpu& gpu) {
        return gpu.state == GpuState::measurable || gpu.state == GpuState::busy ||
               gpu.state == GpuState::ignored || gpu.reason.code == ReasonCode::hidden_by_mig;
    });
}

Cases plan_probe_cases(const ProbeDescriptor& probe, const Machine& machine,
                       const Request& request) {
    auto cases = probe.plan_probe(machine, request);
    if (probe.required_gpu_count > 0) {
        cases.push_back(make_unavailable_gpus_case(probe, machine));
    }
    const auto probe_id = OpenEnum<ProbeId>::parse_name(probe.name);
    for (auto& planned_case : cases) {
        for (auto& result : planned_case.results) {
            result.probe = probe_id;
        }
    }
    return cases;
}

Cases plan_cases(const Machine& machine, const Request& request) {
    auto cases = plan_custom_transfers(machine, request);
    for (const auto& probe : probe_table) {
        if (is_probe_selected(probe, machine, request)) {
            std::ranges::move(plan_probe_cases(probe, machine, request), std::back_inserter(cases));
        }
    }
    if (request.should_include_cross_checks && is_selection_by_profile(request)) {
        add_cross_checks(cases, machine);
    }
    if (!request.suspect_results.empty()) {
        cases = plan_remeasurement(cases, machine, request);
    }
    assign_group_numbers(cases);
    return cases;
}

}  // namespace linkmeter
