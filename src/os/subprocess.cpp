#include "os/subprocess.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "os/file_input.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// Returns the `return_value` of a system call, or throws Unavailable if it is negative.
int throw_if_spawn_failed(int return_value) {
    if (return_value < 0) {
        throw Unavailable(
            "cannot start a subprocess (check the limits on processes, open files and memory): " +
            std::generic_category().message(errno));
    }
    return return_value;
}

/// Returns the oom_kill line of /proc/vmstat, which also counts kills caused by cgroup limits.
std::string read_oom_kill_line() {
    const auto lines = split_string(read_system_file("/proc/vmstat"), "\n");
    const auto found = std::ranges::find_if(
        lines, [](const std::string& line) { return line.starts_with("oom_kill "); });
    return found != lines.end() ? *found : "";
}

/// Redirects the standard streams and closes every other inherited descriptor except
/// `message_descriptor`, so that a stuck worker cannot keep a pipe, terminal or lock file open.
void detach_descriptors(int message_descriptor, int output_descriptor) {
    dup2(output_descriptor, STDOUT_FILENO);
    dup2(output_descriptor, STDERR_FILENO);
    if (const int null_descriptor = open("/dev/null", O_RDONLY); null_descriptor >= 0) {
        dup2(null_descriptor, STDIN_FILENO);
    }
    std::vector<int> inherited_descriptors;
    std::error_code ignored_error;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored_error)) {
        inherited_descriptors.push_back(
            parse_number<int>(entry.path().filename().string()).value_or(0));
    }
    for (const int descriptor : inherited_descriptors) {
        if (descriptor > STDERR_FILENO && descriptor != message_descriptor) {
            close(descriptor);
        }
    }
}

[[noreturn]] void run_worker_process(
    const std::function<void(const Subprocess::SendFunction&)>& child_main, int message_descriptor,
    int output_descriptor) {
    prctl(PR_SET_NAME, worker_process_name);
    // Ctrl-C is delivered to the whole process group, and only the parent handles it.
    for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) {
        std::signal(signal_number, SIG_IGN);
    }
    // Disable core dumps: writing gigabytes of buffers would exceed the stall timeout, and the
    // parent reports the crash anyway.
    const rlimit core_size_limit{};
    setrlimit(RLIMIT_CORE, &core_size_limit);
    // Make the OOM killer prefer this process, so that the parent survives to report the failure.
    std::ofstream("/proc/self/oom_score_adj") << 1000;
    // Move the socket above descriptor 2. It is 0, 1 or 2 if a standard stream was closed, and
    // detach_descriptors would then overwrite it.
    message_descriptor = fcntl(message_descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    detach_descriptors(message_descriptor, output_descriptor);

    std::mutex send_mutex;
    const auto send_message = [&](const std::string& message) {
        const std::scoped_lock lock(send_mutex);
        if (!FramedSocket(message_descriptor).write_message(message)) {
            _exit(1);
        }
    };
    try {
        child_main(send_message);
    } catch (const std::exception& error) {
        fmt::print(stderr, "{}\n", error.what());
        _exit(1);
    }
    // Skip the destructors and exit handlers inherited from the parent.
    _exit(0);
}

[[noreturn]] void exec_helper_program(const std::filesystem::path& program,
                                      int message_descriptor) {
    sigset_t empty_mask{};
    sigemptyset(&empty_mask);
    sigprocmask(SIG_SETMASK, &empty_mask, nullptr);
    fcntl(message_descriptor, F_SETFD, 0);
    // Standard output is reserved for the parent's report.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    exec_program(
        {std::filesystem::absolute(program), "--socket", std::to_string(message_descriptor)});
    _exit(127);
}

/// Sends SIGKILL. Returns the wait status, or nullopt if the process has not exited by `deadline`.
std::optional<int> kill_and_reap_process(pid_t pid, Deadline deadline) {
    kill(pid, SIGKILL);
    int wait_status = 0;
    while (waitpid(pid, &wait_status, WNOHANG) == 0) {
        if (Deadline::clock::now() >= deadline) {
            return std::nullopt;
        }
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return wait_status;
}

std::string describe_exit_status(int wait_status) {
    return WIFSIGNALED(wait_status)
               ? fmt::format("was killed by signal {} ({})", WTERMSIG(wait_status),
                             strsignal(WTERMSIG(wait_status)))
               : fmt::format("exited with code {}", WEXITSTATUS(wait_status));
}

}  // namespace

int exec_program(std::vector<std::string> command_line) {
    std::vector<char*> arguments(command_line.size() + 1);
    for (std::size_t i = 0; i < command_line.size(); ++i) {
        arguments[i] = command_line[i].data();
    }
    execvp(command_line.front().c_str(), arguments.data());
    return errno;
}

Subprocess::Subprocess(const std::function<void(const SendFunction&)>& child_main)
    : output_descriptor_(throw_if_spawn_failed(memfd_create("worker output", MFD_CLOEXEC))) {
    spawn_child(
        [&](int descriptor) { run_worker_process(child_main, descriptor, output_descriptor_); });
}

Subprocess::Subprocess(const std::filesystem::path& program, double send_timeout_seconds) {
    spawn_child([&](int descriptor) { exec_helper_program(program, descriptor); });
    const timeval send_timeout{.tv_sec = static_cast<time_t>(std::ceil(send_timeout_seconds))};
    setsockopt(socket_.get_descriptor(), SOL_SOCKET, SO_SNDTIMEO, &send_timeout,
               sizeof(send_timeout));
}

Subprocess::~Subprocess() {
    terminate_child(make_deadline(1));
    close(socket_.get_descriptor());
    if (output_descriptor_ >= 0) {
        close(output_descriptor_);
    }
}

void Subprocess::spawn_child(const std::function<void(int)>& run_child) {
    initial_oom_kill_line_ = read_oom_kill_line();
    std::array<int, 2> sockets{};
    throw_if_spawn_failed(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()));
    // An ignored SIGCHLD is inherited from the caller, and would discard the exit status.
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t parent_pid = getpid();
    pid_ = throw_if_spawn_failed(fork());
    if (pid_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // The parent may have exited before the prctl call.
        if (getppid() == parent_pid) {
            run_child(sockets[1]);
        }
        _exit(1);
    }
    close(sockets[1]);
    socket_ = FramedSocket(sockets[0]);
}

std::optional<Subprocess::EventKind> Subprocess::send_message(const std::string& message) const {
    if (socket_.write_message(message)) {
        return std::nullopt;
    }
    return errno == EAGAIN ? EventKind::timeout : EventKind::exited;
}

Subprocess::Event Subprocess::receive_event(Deadline deadline, int wake_descriptor) {
    for (;;) {
        if (auto message = socket_.pop_message()) {
            return {.kind = EventKind::message, .message = std::move(*message)};
        }
        std::array<pollfd, 2> poll_descriptors{{{.fd = socket_.get_descriptor(), .events = POLLIN},
                                                {.fd = wake_descriptor, .events = POLLIN}}};
        const auto wait_ms =
            static_cast<int>(std::ceil(std::min(get_seconds_until(deadline), 60.0) * 1e3));
        const int ready_count = poll(poll_descriptors.data(), poll_descriptors.size(), wait_ms);
        if (poll_descriptors[1].revents != 0) {
            return {.kind = EventKind::signal};
        }
        if (poll_descriptors[0].revents != 0 && !socket_.receive_bytes()) {
            return {.kind = EventKind::exited};
        }
        if (ready_count == 0 && wait_ms == 0) {
            return {.kind = EventKind::timeout};
        }
    }
}

std::optional<std::string> Subprocess::terminate_child(Deadline deadline) {
    // Signal only once: the pid may be reused after the process is reaped.
    if (!std::exchange(is_terminated_, true)) {
        wait_status_ = kill_and_reap_process(pid_, deadline);
    }
    if (!wait_status_) {
        return std::nullopt;
    }
    const auto description = describe_exit_status(*wait_status_);
    const auto last_output = output_descriptor_ >= 0 ? read_last_output() : "";
    return last_output.empty() ? description : description + ": " + last_output;
}

bool Subprocess::was_oom_killed() const {
    return wait_status_ && WIFSIGNALED(*wait_status_) && WTERMSIG(*wait_status_) == SIGKILL &&
           read_oom_kill_line() != initial_oom_kill_line_;
}

std::string Subprocess::read_last_output() const {
    std::array<char, 400> tail{};
    const auto tail_offset =
        std::max<off_t>(0, lseek(output_descriptor_, 0, SEEK_END) - std::ssize(tail));
    const auto tail_size =
        std::max<ssize_t>(0, pread(output_descriptor_, tail.data(), tail.size(), tail_offset));
    const auto lines = split_string({tail.data(), static_cast<std::size_t>(tail_size)}, "\n");
    return lines.empty() ? "" : lines.back();
}

}  // namespace linkmeter
