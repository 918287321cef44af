#pragma once

#include <string>
#include <vector>

#include "probes/case.hpp"

namespace linkmeter {

struct ProbeDescriptor;

/// The names that `--probe` accepts.
std::vector<std::string> list_probe_names();

/// Throws InputError if the request is invalid regardless of the machine.
void validate_request(const Request& request);

bool needs_gpu_runtime(const Request& request);

/// Whether no GPU is measurable and no GPU may be in use by another job (busy, ignored or hidden by
/// MIG).
bool is_host_only(const Machine& machine);

/// The cases of `probe`, with the probe's name in every result, followed by a case with an
/// unmeasured result for each GPU that is not measurable.
Cases plan_probe_cases(const ProbeDescriptor& probe, const Machine& machine,
                       const Request& request);

/// The cases in execution order. Deterministic, because the supervisor and workers plan separately.
Cases plan_cases(const Machine& machine, const Request& request);

}  // namespace linkmeter
