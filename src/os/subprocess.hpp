#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/deadline.hpp"
#include "os/framed_socket.hpp"

namespace linkmeter {

/// Replaces this process by executing `command_line`. Returns errno if the exec call fails.
int exec_program(std::vector<std::string> command_line);

/// A child process that exchanges messages with its parent over a socket, and is killed when the
/// parent exits. The parent must be single-threaded. The constructors throw Unavailable if the
/// process cannot be created.
class Subprocess {
public:
    /// Sends a message from the child to the parent. Any thread of the child may call it.
    using SendFunction = std::function<void(const std::string&)>;

    enum class EventKind : std::uint8_t { message, exited, timeout, signal };
    struct Event {
        EventKind kind;
        std::string message;
    };

    /// Runs `child_main` in a forked worker. The worker holds none of the caller's descriptors,
    /// because a process that is blocked in a driver may never exit.
    explicit Subprocess(const std::function<void(const SendFunction&)>& child_main);
    /// Executes `program --socket DESCRIPTOR`. The program inherits the caller's descriptors,
    /// except that its standard output goes to standard error.
    Subprocess(const std::filesystem::path& program, double send_timeout_seconds);
    ~Subprocess();
    Subprocess(const Subprocess&) = delete;
    Subprocess& operator=(const Subprocess&) = delete;

    /// Returns the event that prevented the send (`exited` or `timeout`), if any.
    [[nodiscard]] std::optional<EventKind> send_message(const std::string& message) const;
    /// Waits for the next event. EventKind::signal means that `wake_descriptor` became readable.
    Event receive_event(Deadline deadline, int wake_descriptor = -1);
    /// Kills the child and waits for it until `deadline`. Returns the exit status as text, followed
    /// by a worker's last output line, or nullopt if the child has not exited. Repeated calls
    /// return the same value.
    std::optional<std::string> terminate_child(Deadline deadline);
    /// Returns true if the OOM killer ended the child. Call it only after `terminate_child`, and
    /// only if the child exited unexpectedly.
    [[nodiscard]] bool was_oom_killed() const;
    [[nodiscard]] pid_t get_pid() const { return pid_; }

private:
    /// Forks. The child passes its socket descriptor to `run_child`, which must not return.
    void spawn_child(const std::function<void(int)>& run_child);
    [[nodiscard]] std::string read_last_output() const;

    pid_t pid_ = -1;
    FramedSocket socket_{-1};
    /// A memory file with a worker's standard output and standard error.
    int output_descriptor_ = -1;
    std::string initial_oom_kill_line_;
    bool is_terminated_ = false;
    std::optional<int> wait_status_;
};

/// The process name in /proc/PID/comm, used to find stuck workers of earlier runs.
inline constexpr const char* worker_process_name = "linkmeter-work";

}  // namespace linkmeter
