#pragma once

#include <fmt/core.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/result.hpp"
#include "os/framed_socket.hpp"

// The socket protocol between `linkmeter cluster` and the MPI helper. The helper first sends
// {protocol version, MPI library version}. It then responds to each command with {"ok", ...} or
// with a CommandFailure:
//
//   start RANK_INFO VENDOR [NAME VALUE]...
//                                       -> own rank, then per rank: GPU-aware flag, RANK_INFO
//   post CHANNEL TEXT RANK...
//   receive CHANNEL SECONDS             -> source rank, text; no fields on timeout
//   open_gpu VENDOR BUS_ID...           -> the bus id of the first visible GPU
//   measure TransferCase                -> TransferTiming
//   ping
//   finish
//   abort CODE
//
// This file is header-only, because `linkmeter` does not link the helper's sources.

namespace linkmeter::mpi {

/// Increment on every protocol change, because sites build the helper separately.
inline constexpr const char* protocol_version = "linkmeter-mpi 2";
/// The `receive` command may exceed its timeout by this many seconds to complete a partially
/// received message.
inline constexpr double max_message_receive_seconds = 5;
/// The first field of the response to a successful command.
inline constexpr const char* ok_response = "ok";

using MessageFields = std::vector<std::string>;

/// Encodes each field as one length-prefixed frame: {"ok", "hello"} becomes "2:ok5:hello".
inline std::string pack_fields(const MessageFields& fields) {
    std::string text;
    for (const auto& field : fields) {
        text += encode_frame(field);
    }
    return text;
}

inline MessageFields unpack_fields(std::string_view text) {
    MessageFields fields;
    while (auto field = consume_frame(text)) {
        fields.push_back(std::move(*field));
    }
    return fields;
}

struct CommandFailure {
    Status status = Status::failed;
    Reason reason;
};

inline MessageFields encode_failure(const CommandFailure& failure) {
    return {get_name(failure.status), get_name(failure.reason.code), failure.reason.message};
}

/// Returns nullopt if the command succeeded.
inline std::optional<CommandFailure> decode_failure(const MessageFields& response) {
    if (response.at(0) == ok_response) {
        return std::nullopt;
    }
    return CommandFailure{parse_enum<Status>(response[0]).value(),
                          {OpenEnum<ReasonCode>::parse_name(response.at(1)), response.at(2)}};
}

enum class TransferKind : std::uint8_t { ping_pong, one_way, duplex };
constexpr auto get_enum_names(TransferKind /*tag*/) {
    return std::array{"ping_pong", "one_way", "duplex"};
}

/// The parameters of the `measure` command. Both ranks of a pair receive the same values, except
/// for `rank`, `peer_rank` and `is_initiator`.
struct TransferCase {
    int rank = 0;
    int peer_rank = 0;
    /// Distinguishes the cases of a pair. It determines the MPI tags and the data pattern.
    int sequence_number = 0;
    TransferKind kind = TransferKind::one_way;
    /// The initiator takes the timings, and is the sender in a unidirectional case.
    bool is_initiator = false;
    /// `pageable`, `device` or `staged`.
    MemoryKind memory_kind = MemoryKind::pageable;
    std::size_t bytes = 0;
    int sample_count = 0;
    /// The timeout of the whole case, not of one message.
    double timeout_seconds = 0;

    bool operator==(const TransferCase&) const = default;
};

inline MessageFields encode_measure_command(const TransferCase& transfer_case) {
    return {"measure",
            std::to_string(transfer_case.rank),
            std::to_string(transfer_case.peer_rank),
            std::to_string(transfer_case.sequence_number),
            linkmeter::get_name(transfer_case.kind),
            transfer_case.is_initiator ? "1" : "0",
            get_name(transfer_case.memory_kind),
            std::to_string(transfer_case.bytes),
            std::to_string(transfer_case.sample_count),
            std::to_string(transfer_case.timeout_seconds)};
}

inline TransferCase decode_measure_command(const MessageFields& command) {
    return {.rank = std::stoi(command.at(1)),
            .peer_rank = std::stoi(command.at(2)),
            .sequence_number = std::stoi(command.at(3)),
            .kind = parse_enum<TransferKind>(command.at(4)).value(),
            .is_initiator = command.at(5) == "1",
            .memory_kind = parse_enum<MemoryKind>(command.at(6)).value(),
            .bytes = std::stoul(command.at(7)),
            .sample_count = std::stoi(command.at(8)),
            .timeout_seconds = std::stod(command.at(9))};
}

struct TransferTiming {
    /// Seconds per message or per round trip in each sample. Identical on both ranks.
    std::vector<double> sample_seconds;
    /// The number of messages per direction, including the warm-up messages.
    std::uint64_t message_count = 0;
    /// The peer rank verified the data that this rank sent.
    bool is_verified = false;

    bool operator==(const TransferTiming&) const = default;
};

inline MessageFields encode_measure_response(const TransferTiming& timing) {
    MessageFields response{ok_response, timing.is_verified ? "1" : "0",
                           std::to_string(timing.message_count)};
    for (const double seconds : timing.sample_seconds) {
        response.push_back(fmt::format("{:e}", seconds));
    }
    return response;
}

inline TransferTiming decode_measure_response(const MessageFields& response) {
    TransferTiming timing{.message_count = std::stoull(response.at(2)),
                          .is_verified = response.at(1) == "1"};
    for (std::size_t i = 3; i < response.size(); ++i) {
        timing.sample_seconds.push_back(std::stod(response[i]));
    }
    return timing;
}

}  // namespace linkmeter::mpi
