#pragma once

#include <csignal>
#include <cstdint>

namespace linkmeter {

/// Blocks or unblocks SIGINT, SIGTERM and SIGHUP for the lifetime of the object.
class InterruptMask {
public:
    /// `unblock` first discards pending signals. They repeat an interrupt that the supervisor has
    /// already handled, and would otherwise terminate the process.
    enum class Mode : std::uint8_t { block, unblock };

    explicit InterruptMask(Mode mode);
    ~InterruptMask();
    InterruptMask(const InterruptMask&) = delete;
    InterruptMask& operator=(const InterruptMask&) = delete;

private:
    sigset_t previous_mask_{};
};

/// For its lifetime, SIGINT, SIGTERM and SIGHUP make a descriptor readable instead of terminating
/// the process, so that partial results can be saved.
class InterruptMonitor {
public:
    enum class Cause : std::uint8_t { none, stop, resumed };

    InterruptMonitor();
    ~InterruptMonitor();
    InterruptMonitor(const InterruptMonitor&) = delete;
    InterruptMonitor& operator=(const InterruptMonitor&) = delete;

    [[nodiscard]] int get_descriptor() const { return descriptor_; }
    /// Reads one pending signal without blocking. Cause::resumed means SIGCONT: the job was
    /// suspended, for example by Ctrl-Z, so no worker could make progress in the meantime.
    [[nodiscard]] Cause read_signal() const;

private:
    InterruptMask mask_{InterruptMask::Mode::block};
    int descriptor_ = -1;
};

/// Makes a write to a closed pipe or past the file size limit fail instead of terminating the
/// process. It installs an empty handler, which unlike SIG_IGN is not inherited across exec.
void ignore_write_signals();

}  // namespace linkmeter
