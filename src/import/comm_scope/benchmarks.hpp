#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/imported_output.hpp"

namespace linkmeter::comm_scope {

/// One repetition of a benchmark, or a statistic of its repetitions.
struct BenchmarkRow {
    /// The benchmark name, such as "Comm_hipMemcpyAsync_GPUToGPU/0/7/log2(N):30/manual_time_mean".
    std::string name;
    std::optional<double> bytes_per_second;
    std::optional<double> bytes;
    int repetition_count = 0;
    /// The tool's error message, if the benchmark did not run.
    std::string error;
};

/// Adds each benchmark's results to `output`, or records the benchmark as omitted.
void convert_benchmark_rows(const std::vector<BenchmarkRow>& rows, ImportedOutput& output);

}  // namespace linkmeter::comm_scope
