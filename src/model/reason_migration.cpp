#include "model/reason_migration.hpp"

#include <array>
#include <span>
#include <string_view>

namespace linkmeter {
namespace {

/// Maps a substring of a reason message of release 0.1.0 to a code. In each array below, the first
/// entry whose substring occurs in the message applies.
struct LegacyMessage {
    std::string_view substring;
    ReasonCode code;
};

constexpr LegacyMessage stall_message{"made no progress", ReasonCode::stalled};
constexpr LegacyMessage mig_message{"under MIG this driver shows a process one slice",
                                    ReasonCode::hidden_by_mig};

constexpr std::array gpu_messages{stall_message, mig_message};
constexpr std::array failure_messages{LegacyMessage{"wrong", ReasonCode::data_mismatch},
                                      LegacyMessage{"lost its way", ReasonCode::data_mismatch},
                                      stall_message};
constexpr std::array skip_messages{
    LegacyMessage{"no peer access", ReasonCode::no_peer_access},
    LegacyMessage{"could not be measured again", ReasonCode::not_remeasured},
    LegacyMessage{"the tool gave no figure for this pair", ReasonCode::missing_in_import},
    mig_message, stall_message};

void infer_reason_code(Reason& reason, std::span<const LegacyMessage> messages) {
    if (reason.code != ReasonCode::none) {
        return;
    }
    reason.code = ReasonCode::other;
    for (const auto& [substring, code] : messages) {
        if (reason.message.find(substring) != std::string::npos) {
            reason.code = code;
            return;
        }
    }
}

}  // namespace

void infer_missing_reason_codes(Run& run) {
    for (auto& gpu : run.machine.gpus) {
        if (!gpu.reason.message.empty()) {
            infer_reason_code(gpu.reason, gpu_messages);
        }
    }
    for (auto& result : run.results) {
        if (result.status == Status::failed) {
            infer_reason_code(result.reason, failure_messages);
        } else if (result.status != Status::measured) {
            infer_reason_code(result.reason, skip_messages);
        }
    }
}

}  // namespace linkmeter
