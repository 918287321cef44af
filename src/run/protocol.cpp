#include "run/protocol.hpp"

#include <algorithm>
#include <iterator>

#include "probes/registry.hpp"
#include "probes/soak/soak_probe.hpp"

namespace linkmeter {

Cases plan_job(const Machine& machine, const Job& job) {
    auto cases = job.request ? plan_cases(machine, *job.request) : Cases{};
    if (job.request && job.soak_seconds > 0) {
        std::ranges::move(plan_soak(machine, job.soak_seconds), std::back_inserter(cases));
    }
    if (!job.isolated_devices.empty()) {
        // The first worker has already run the host cases and recorded the skipped GPU cases.
        std::erase_if(cases, [](const Case& planned_case) {
            return planned_case.gpu_ids.empty() || !planned_case.measure_results;
        });
    }
    return cases;
}

bool should_check_host_load(const Machine& machine, const Job& job) {
    return job.should_skip_busy_host && job.request && is_host_only(machine);
}

std::string encode_message(const WorkerMessage& message) {
    return get_name(message.kind) + "\n" + message.subject + "\n" + message.text;
}

WorkerMessage decode_message(const std::string& encoded_text) {
    const auto kind_end = encoded_text.find('\n');
    const auto subject_end = encoded_text.find('\n', kind_end + 1);
    return {.kind = parse_enum<WorkerMessage::Kind>(encoded_text.substr(0, kind_end)).value(),
            .subject = encoded_text.substr(kind_end + 1, subject_end - kind_end - 1),
            .text = encoded_text.substr(subject_end + 1)};
}

std::string encode_reason(const Reason& reason) {
    return get_name(reason.code) + "\n" + reason.message;
}

Reason decode_reason(const std::string& encoded_text) {
    const auto code_end = encoded_text.find('\n');
    return {.code = OpenEnum<ReasonCode>::parse_name(encoded_text.substr(0, code_end)),
            .message = encoded_text.substr(code_end + 1)};
}

}  // namespace linkmeter
