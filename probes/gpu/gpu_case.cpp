#include "probes/gpu/gpu_case.hpp"

#include <vector>

namespace linkmeter {

Case make_gpu_case(const std::string& gpu_id, Result result, const GpuMeasurement& measure_result) {
    result.source = result.destination = result.executor = gpu_id;
    result.method = Method::kernel;
    result.memory = MemoryKind::device;
    return {.results = {result},
            .gpu_ids = {gpu_id},
            .measure_results = [gpu_id, measure_result](MeasurementContext& context,
                                                        std::vector<Result>& results) {
                context.bind_thread_near(gpu_id);
                measure_result(context, context.get_gpu(gpu_id), results.front());
            }};
}

}  // namespace linkmeter
