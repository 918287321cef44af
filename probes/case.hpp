#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/machine.hpp"
#include "model/result.hpp"

namespace linkmeter {

class MeasurementContext;

enum class Profile : std::uint8_t { quick, standard, full };
constexpr auto get_enum_names(Profile /*tag*/) {
    return std::array{"quick", "standard", "full"};
}

/// The measurements that the user requested.
struct Request {
    Profile profile = Profile::standard;
    /// Names from `probe_table`; empty selects the profile's probes.
    std::vector<std::string> probe_names;
    std::vector<std::size_t> sizes;
    /// The `--transfer` arguments. Each lists transfers that run concurrently.
    std::vector<std::string> transfer_arguments;
    /// How often the kernel reads the data in the transfer strategy cases (`--reuse`); empty
    /// selects 1, 4 and 16.
    std::vector<int> reuse_counts;
    /// Adds the host memory reads that evaluation needs to locate a fault; see `add_cross_checks`.
    bool should_include_cross_checks = false;
    /// If not empty, the run only remeasures the cases of these results.
    std::vector<Result> suspect_results;
};

/// Transfers or kernels that are measured together. A timeout or an exception applies to the whole
/// case.
struct Case {
    /// The planned results, with their identifying fields set. If `measure_results` throws or
    /// hangs, these results are saved with the failure reason.
    std::vector<Result> results;
    /// The ids of the GPUs that the case uses.
    std::vector<std::string> gpu_ids;
    /// Takes the measurements and fills in the results. Empty if the results were already marked as
    /// unmeasured during planning.
    std::function<void(MeasurementContext&, std::vector<Result>&)> measure_results;
    /// The number of streams that must run concurrently on one GPU.
    int queue_count = 1;
    /// The AMD XNACK mode that the case requires, if any. The runtime reads the mode at start-up,
    /// so each mode needs a separate worker.
    std::optional<bool> is_xnack_enabled;
};

using Cases = std::vector<Case>;

std::vector<const Gpu*> list_measurable_gpus(const Machine& machine);

/// A case that measures nothing and records `result` as skipped.
Case make_skipped_case(Result result, const Reason& reason);

/// Records why `gpu` cannot be measured. The status is failed if it is broken, else skipped.
void mark_gpu_unavailable(Result& result, const Gpu& gpu);

}  // namespace linkmeter
