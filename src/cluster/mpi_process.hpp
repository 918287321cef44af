#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "mpi/protocol.hpp"
#include "os/interrupts.hpp"
#include "os/subprocess.hpp"

namespace linkmeter {

using mpi::MessageFields;

/// This rank received a termination signal.
struct JobInterruptedError : std::runtime_error {
    JobInterruptedError() : std::runtime_error("the job was terminated by a signal") {}
};

/// This rank can no longer communicate with the other ranks.
struct ConnectionLostError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

enum class Channel : std::uint8_t { barrier_arrival, barrier_release, commands, responses, runs };

struct RankMessage {
    int source_rank = 0;
    MessageFields fields;
};

/// Sends and receives text messages between ranks.
class MessageTransport {
public:
    virtual ~MessageTransport() = default;

    virtual void send_message(Channel channel, const MessageFields& fields,
                              const std::vector<int>& ranks) = 0;
    /// A message that has already arrived is returned even after `deadline`.
    virtual std::optional<RankMessage> receive_message(Channel channel, Deadline deadline) = 0;
};

/// Throws JobInterruptedError on a termination signal.
void sleep_until(Deadline deadline, const InterruptMonitor& interrupts);

/// The MPI helper: the subprocess that makes this rank's MPI calls, so that a hang or crash in MPI
/// does not lose the results. Unlike a worker process, it inherits all file descriptors, because
/// the MPI library communicates with the launcher through some of them.
/// Every method may throw JobInterruptedError or ConnectionLostError.
class MpiProcess final : public MessageTransport {
public:
    /// Throws InputError if `program` is missing or cannot run, and Unavailable if the process
    /// cannot be created.
    MpiProcess(const std::filesystem::path& program, const InterruptMonitor& interrupts,
               double timeout_seconds);

    /// Returns the full output of MPI_Get_library_version.
    [[nodiscard]] const std::string& get_library_version() const { return library_version_; }
    [[nodiscard]] pid_t get_pid() const { return subprocess_.get_pid(); }

    /// Sends a command of mpi/protocol.hpp and returns the response. Kills the MPI helper if it has
    /// not responded by `deadline`.
    MessageFields execute_command(const MessageFields& command, Deadline deadline);
    /// Ignores a hang or crash in MPI_Finalize, because all measurements are complete by then.
    void finalize_mpi();
    void send_message(Channel channel, const MessageFields& fields,
                      const std::vector<int>& ranks) override;
    std::optional<RankMessage> receive_message(Channel channel, Deadline deadline) override;

private:
    MessageFields read_response(Deadline deadline);
    [[noreturn]] void throw_connection_lost(Subprocess::EventKind cause);

    const InterruptMonitor* interrupts_;
    double timeout_seconds_;
    Subprocess subprocess_;
    std::string library_version_;
};

}  // namespace linkmeter
