#include "probes/case.hpp"

#include <fmt/format.h>

#include <utility>

namespace linkmeter {

std::vector<const Gpu*> list_measurable_gpus(const Machine& machine) {
    std::vector<const Gpu*> gpus;
    for (const auto& gpu : machine.gpus) {
        if (gpu.state == GpuState::measurable) {
            gpus.push_back(&gpu);
        }
    }
    return gpus;
}

Case make_skipped_case(Result result, const Reason& reason) {
    mark_unmeasured(result, Status::skipped, reason);
    return {.results = {std::move(result)}};
}

void mark_gpu_unavailable(Result& result, const Gpu& gpu) {
    const auto code = gpu.reason.code == ReasonCode::none ? ReasonCode::other : gpu.reason.code;
    mark_unmeasured(result, gpu.state == GpuState::broken ? Status::failed : Status::skipped,
                    {code, fmt::format("{}: {}", gpu.id, gpu.reason.message)});
}

}  // namespace linkmeter
