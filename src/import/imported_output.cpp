#include "import/imported_output.hpp"

#include <fmt/core.h>

#include <cmath>

#include "model/component_id.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {

void ImportedOutput::add_result(Result result) {
    check_result_limit(results.size() + 1);
    results.push_back(std::move(result));
}

void ImportedOutput::add_result(Result result, double value) {
    if (std::isfinite(value) && value > 0) {
        result.status = Status::measured;
        result.value = value;
    } else {
        mark_unmeasured(
            result, Status::failed,
            {ReasonCode::other, fmt::format("{} reported an invalid value: {}", tool, value)});
    }
    add_result(std::move(result));
}

std::string make_imported_gpu_id(int gpu_number) {
    if (gpu_number < 0 || gpu_number >= max_imported_gpus) {
        throw InputError(fmt::format("GPU ordinal {} is outside the limit of {} GPUs", gpu_number,
                                     max_imported_gpus));
    }
    return fmt::format("gpu{}", gpu_number);
}

std::optional<int> parse_gpu_number(const std::string& component_id) {
    return is_gpu_id(component_id) ? parse_number<int>(std::string_view(component_id).substr(3))
                                   : std::nullopt;
}

void check_result_limit(std::size_t result_count) {
    if (result_count > max_imported_results) {
        throw InputError(
            fmt::format("the input exceeds the limit of {} results", max_imported_results));
    }
}

void truncate_messages(std::vector<std::string>& messages, std::size_t max_count) {
    if (messages.size() > max_count) {
        messages[max_count] = fmt::format("and {} more", messages.size() - max_count);
        messages.resize(max_count + 1);
    }
}

}  // namespace linkmeter
