#include "probes/transfer/transfer_syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t max_transfer_count = 256;
constexpr int max_transfers_per_gpu = 32;

bool is_numbered_token(std::string_view token, std::string_view prefix) {
    return token.starts_with(prefix) && parse_number<unsigned>(token.substr(prefix.size()));
}

bool is_gpu_token(std::string_view token) {
    return is_numbered_token(token, "gpu");
}

/// Spaces around an arrow are optional, and a space may separate a number from its unit.
std::vector<std::string> tokenize_transfer(const std::string& text) {
    const auto is_arrow_character = [](char character) {
        return character == '<' || character == '-' || character == '>';
    };
    std::string spaced_text;
    for (const char character : to_lower_case(text)) {
        if (!spaced_text.empty() &&
            is_arrow_character(character) != is_arrow_character(spaced_text.back())) {
            spaced_text += ' ';
        }
        spaced_text += character == '\t' ? ' ' : character;
    }
    std::vector<std::string> tokens;
    for (const auto& token : split_string(spaced_text, " ")) {
        if (!tokens.empty() && parse_number<double>(tokens.back()) && token.size() <= 3 &&
            token != "by") {
            tokens.back() += token;
        } else {
            tokens.push_back(token);
        }
    }
    return tokens;
}

std::optional<MemoryKind> parse_transfer_memory_kind(std::string_view token) {
    const auto memory_kind = parse_enum<MemoryKind>(token);
    return memory_kind && std::ranges::count(transfer_memory_kinds, *memory_kind) > 0
               ? memory_kind
               : std::nullopt;
}

void apply_transfer_token(Transfer& transfer, const std::string& token) {
    if (const auto engine = parse_enum<Engine>(token)) {
        transfer.engine = *engine;
    } else if (const auto memory_kind = parse_transfer_memory_kind(token)) {
        transfer.memory_kind = *memory_kind;
    } else if (token == "push" || token == "pull") {
        transfer.executor = token == "push" ? transfer.source : transfer.destination;
    } else if (is_gpu_token(token)) {
        transfer.executor = token;
    } else if (std::isdigit(static_cast<unsigned char>(token.front())) != 0) {
        transfer.bytes = parse_size(token);
    } else if (token != "by") {
        throw InputError(
            fmt::format("unknown keyword '{}'; expected copy_engine, kernel, push, pull, by gpuN, "
                        "pinned, pageable, "
                        "write_combined, staged or a size",
                        token));
    }
}

void validate_transfer(const Transfer& transfer) {
    const bool is_between_gpus =
        is_gpu_token(transfer.source) && is_gpu_token(transfer.destination);
    if (!is_gpu_token(transfer.executor)) {
        throw InputError(fmt::format("only a GPU can push or pull, not {}", transfer.executor));
    }
    if (transfer.memory_kind != MemoryKind::staged &&
        is_between_gpus != (transfer.memory_kind == MemoryKind::device)) {
        throw InputError(fmt::format("{} memory is not valid for a transfer from {} to {}",
                                     get_name(transfer.memory_kind), transfer.source,
                                     transfer.destination));
    }
    if (transfer.can_block_host() && transfer.engine == Engine::kernel) {
        throw InputError(
            fmt::format("a kernel cannot copy {} memory", get_name(transfer.memory_kind)));
    }
    if (transfer.memory_kind == MemoryKind::staged && transfer.source == transfer.destination) {
        throw InputError("a copy within one GPU cannot be staged");
    }
    if (transfer.engine == Engine::copy_engine && transfer.executor != transfer.source &&
        transfer.executor != transfer.destination) {
        throw InputError(fmt::format("{} is not an endpoint, so it can copy only with 'kernel'",
                                     transfer.executor));
    }
}

Transfer parse_one_direction(const std::string& source_id, const std::string& destination_id,
                             const std::vector<std::string>& tokens) {
    if (!is_gpu_token(source_id) && !is_gpu_token(destination_id)) {
        throw InputError("at least one endpoint must be a GPU");
    }
    Transfer transfer{.source = source_id,
                      .destination = destination_id,
                      .executor = is_gpu_token(source_id) ? source_id : destination_id,
                      .memory_kind = is_gpu_token(source_id) && is_gpu_token(destination_id)
                                         ? MemoryKind::device
                                         : MemoryKind::pinned};
    for (std::size_t i = 3; i < tokens.size(); ++i) {
        apply_transfer_token(transfer, tokens[i]);
    }
    validate_transfer(transfer);
    return transfer;
}

void parse_transfer_item(std::vector<Transfer>& transfers, const std::string& item) {
    const auto tokens = tokenize_transfer(item);
    const auto is_endpoint = [](const std::string& token) {
        return is_gpu_token(token) || is_numbered_token(token, "numa");
    };
    if (tokens.size() < 3 || !is_endpoint(tokens[0]) || !is_endpoint(tokens[2]) ||
        (tokens[1] != "to" && tokens[1] != "->" && tokens[1] != "<->")) {
        throw InputError(
            "expected two endpoints, as in 'numa0 to gpu1', 'gpu0->gpu1' or 'gpu0<->gpu1'; "
            "quote arrows in a shell");
    }
    transfers.push_back(parse_one_direction(tokens[0], tokens[2], tokens));
    if (tokens[1] == "<->") {
        transfers.push_back(parse_one_direction(tokens[2], tokens[0], tokens));
    }
}

}  // namespace

std::vector<Transfer> parse_transfers(std::string_view text) {
    std::vector<Transfer> transfers;
    for (const auto& item : split_string(text, ",")) {
        try {
            parse_transfer_item(transfers, item);
        } catch (const InputError& error) {
            throw InputError(fmt::format("--transfer '{}': {}", item, error.what()));
        }
    }
    if (transfers.empty() || transfers.size() > max_transfer_count) {
        throw InputError(fmt::format("--transfer: expected 1 to {} transfers, got {}",
                                     max_transfer_count, transfers.size()));
    }
    for (const auto& transfer : transfers) {
        if (transfers.size() > 1 && transfer.can_block_host()) {
            throw InputError(
                fmt::format("--transfer: a {} copy blocks the host, so it must be the only "
                            "transfer in its --transfer argument",
                            get_name(transfer.memory_kind)));
        }
        if (std::ranges::count(transfers, transfer.executor, &Transfer::executor) >
            max_transfers_per_gpu) {
            throw InputError(fmt::format(
                "--transfer: {} has more than the maximum of {} concurrent transfers per GPU",
                transfer.executor, max_transfers_per_gpu));
        }
    }
    return transfers;
}

}  // namespace linkmeter
