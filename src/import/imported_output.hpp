#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/machine.hpp"
#include "model/result.hpp"

namespace linkmeter {

inline constexpr int max_imported_gpus = 64;
inline constexpr std::size_t max_imported_results = 100'000;

/// An entry of the device list that the tool prints. `bus_id` is empty if the list has none.
struct ListedGpu {
    std::string name;
    std::string bus_id;

    bool operator==(const ListedGpu&) const = default;
};

/// The output of one run of an external tool. In `results`, the N of "gpuN" is the GPU's ordinal in
/// the tool; `map_outputs_to_machine` converts these ids to the machine's GPU ids.
struct ImportedOutput {
    /// The input file's path, or "stdin".
    std::string input_name;
    std::string tool;
    /// Set if the tool supports the GPUs of only one vendor.
    std::optional<Vendor> gpu_vendor;
    std::string host;
    std::string start_time;
    std::map<std::string, std::string> versions;
    std::map<int, ListedGpu> gpus_by_ordinal;
    /// The number of GPUs visible to the tool; 0 if unknown.
    int gpu_count = 0;
    /// The entries of CUDA_VISIBLE_DEVICES, if the input includes the tool's command line.
    std::vector<int> visible_device_indices;
    std::vector<Result> results;
    /// The assumptions made during the import.
    std::vector<std::string> notes;
    /// The cases that were not imported, each with the reason.
    std::vector<std::string> omitted_cases;

    /// Throws InputError if the result count would exceed `max_imported_results`.
    void add_result(Result result);
    /// A `value` that is zero, negative or not finite marks the result as failed.
    void add_result(Result result, double value);
};

/// Returns "gpu3" for 3. Throws InputError unless 0 <= `gpu_number` < `max_imported_gpus`.
std::string make_imported_gpu_id(int gpu_number);
/// Returns 3 for "gpu3", and nullopt for any other kind of component.
std::optional<int> parse_gpu_number(const std::string& component_id);
/// Throws InputError if `result_count` exceeds `max_imported_results`.
void check_result_limit(std::size_t result_count);
/// Replaces the messages after the first `max_count` with a single message such as "and 7 more".
void truncate_messages(std::vector<std::string>& messages, std::size_t max_count);

}  // namespace linkmeter
