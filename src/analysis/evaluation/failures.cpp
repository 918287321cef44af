#include "analysis/evaluation/failures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/query/selection.hpp"

namespace linkmeter {

std::optional<FindingCode> get_failure_code(const Result& result, bool is_run_complete) {
    if (result.is_stalled || (result.status == Status::timed_out && is_run_complete)) {
        return FindingCode::stalled;
    }
    if (result.status == Status::failed) {
        return result.reason.code == ReasonCode::data_mismatch ? FindingCode::wrong_data
                                                               : FindingCode::case_failed;
    }
    if (result.value && !(*result.value > 0 && std::isfinite(*result.value))) {
        return FindingCode::case_failed;
    }
    return std::nullopt;
}

std::string describe_outcome(const Result& result) {
    return fmt::format(
        "{}: {}", describe_case(result),
        result.value ? fmt::format("invalid value {}", *result.value) : result.reason.message);
}

bool involves_broken_gpu(const Machine& machine, const Result& result) {
    return std::ranges::any_of(machine.gpus, [&](const Gpu& gpu) {
        return gpu.state == GpuState::broken && has_endpoint(result, gpu.id);
    });
}

}  // namespace linkmeter
