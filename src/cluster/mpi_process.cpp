#include "cluster/mpi_process.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr const char* mpi_helper_install_hint =
    "Load or install an MPI library that provides mpicxx, then run `make` or `make install "
    "PART=mpi PREFIX=DIR`. Without MPI, run `linkmeter run -o runs/%h.json` on each node, and then "
    "`linkmeter fleet runs`";

std::filesystem::path require_executable_helper(const std::filesystem::path& program) {
    if (access(program.c_str(), X_OK) != 0) {
        throw InputError(fmt::format("the MPI helper {} is missing or not executable. {}",
                                     program.string(), mpi_helper_install_hint));
    }
    return program;
}

/// Consumes all pending signals.
void throw_if_interrupted(const InterruptMonitor& interrupts) {
    for (auto cause = interrupts.read_signal(); cause != InterruptMonitor::Cause::none;
         cause = interrupts.read_signal()) {
        if (cause == InterruptMonitor::Cause::stop) {
            throw JobInterruptedError();
        }
    }
}

}  // namespace

void sleep_until(Deadline deadline, const InterruptMonitor& interrupts) {
    do {
        pollfd poll_descriptor{.fd = interrupts.get_descriptor(), .events = POLLIN};
        poll(&poll_descriptor, 1,
             static_cast<int>(std::ceil(std::min(get_seconds_until(deadline), 60.0) * 1e3)));
        throw_if_interrupted(interrupts);
    } while (get_seconds_until(deadline) > 0);
}

MpiProcess::MpiProcess(const std::filesystem::path& program, const InterruptMonitor& interrupts,
                       double timeout_seconds)
    : interrupts_(&interrupts),
      timeout_seconds_(timeout_seconds),
      subprocess_(require_executable_helper(program), timeout_seconds) {
    try {
        // Allow six timeouts, because all nodes load the MPI libraries from a shared file system at
        // the same time.
        const auto handshake = read_response(make_deadline(6 * timeout_seconds));
        if (handshake.size() != 2 || handshake[0] != mpi::protocol_version) {
            throw ConnectionLostError(fmt::format(
                "it was built for another version of linkmeter (protocol '{}', expected '{}')",
                handshake.empty() ? "" : sanitize_text(handshake[0]), mpi::protocol_version));
        }
        library_version_ = handshake[1];
    } catch (const ConnectionLostError& error) {
        throw InputError(fmt::format("cannot use {}: {}. {}", program.string(), error.what(),
                                     mpi_helper_install_hint));
    }
}

void MpiProcess::throw_connection_lost(Subprocess::EventKind cause) {
    const auto exit_description = subprocess_.terminate_child(make_deadline(1));
    if (cause == Subprocess::EventKind::timeout) {
        // The message omits the wait time, which differs between nodes, because only nodes with
        // equal messages share a finding.
        throw ConnectionLostError("the MPI helper did not respond within the timeout");
    }
    // A launcher that is terminating the job may signal the helper before this process.
    sleep_until(make_deadline(std::min(timeout_seconds_, 1.5)), *interrupts_);
    throw ConnectionLostError("the MPI helper " +
                              exit_description.value_or("did not exit after SIGKILL"));
}

MessageFields MpiProcess::read_response(Deadline deadline) {
    for (;;) {
        const auto [kind, message] =
            subprocess_.receive_event(deadline, interrupts_->get_descriptor());
        if (kind == Subprocess::EventKind::message) {
            return mpi::unpack_fields(message);
        }
        throw_if_interrupted(*interrupts_);
        if (kind != Subprocess::EventKind::signal) {
            throw_connection_lost(kind);
        }
    }
}

MessageFields MpiProcess::execute_command(const MessageFields& command, Deadline deadline) {
    if (const auto send_failure = subprocess_.send_message(mpi::pack_fields(command))) {
        throw_connection_lost(*send_failure);
    }
    return read_response(deadline);
}

void MpiProcess::finalize_mpi() {
    try {
        execute_command({"finish"}, make_deadline(timeout_seconds_));
    } catch (const ConnectionLostError&) {
        return;
    }
}

void MpiProcess::send_message(Channel channel, const MessageFields& fields,
                              const std::vector<int>& ranks) {
    MessageFields command{"post", std::to_string(static_cast<int>(channel)),
                          mpi::pack_fields(fields)};
    for (const int rank : ranks) {
        command.push_back(std::to_string(rank));
    }
    execute_command(command, make_deadline(timeout_seconds_));
}

std::optional<RankMessage> MpiProcess::receive_message(Channel channel, Deadline deadline) {
    for (;;) {
        // Wait at most `timeout_seconds_` per command, so that a hung MPI helper is detected.
        const double remaining_seconds = get_seconds_until(deadline);
        const double wait_seconds = std::min(remaining_seconds, timeout_seconds_);
        const auto response = execute_command(
            {"receive", std::to_string(static_cast<int>(channel)), std::to_string(wait_seconds)},
            make_deadline(wait_seconds + mpi::max_message_receive_seconds + 1));
        if (const auto failure = mpi::decode_failure(response)) {
            throw ConnectionLostError(failure->reason.message);
        }
        if (response.size() == 3) {
            return RankMessage{std::stoi(response[1]), mpi::unpack_fields(response[2])};
        }
        if (remaining_seconds <= timeout_seconds_) {
            return std::nullopt;
        }
    }
}

}  // namespace linkmeter
