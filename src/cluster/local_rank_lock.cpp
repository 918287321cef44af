#include "cluster/local_rank_lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "cluster/mpi_process.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

/// Slot 0 holds a write lock on this byte until the node's probes are complete. The first rank
/// locks this byte and the byte of slot 0 in one call, so that both go to the same rank.
constexpr int probes_running_byte = 0;
constexpr int first_slot_byte = 1;

std::filesystem::path get_lock_directory() {
    std::error_code error;
    auto directory = std::filesystem::temp_directory_path(error);
    if (error) {
        throw InputError("cannot use the temporary directory (TMPDIR): " + error.message());
    }
    return directory;
}

}  // namespace

LocalRankLock::LocalRankLock(const std::filesystem::path& run_file)
    : lock_file_(get_lock_directory() /
                 fmt::format("linkmeter-{}-{:x}.lock", getuid(),
                             std::filesystem::hash_value(std::filesystem::absolute(run_file)))),
      descriptor_(open(lock_file_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) {
    if (try_lock_range(F_WRLCK, probes_running_byte, 2)) {
        return;
    }
    do {
        ++slot_index_;
    } while (!try_lock_range(F_WRLCK, first_slot_byte + slot_index_, 1));
}

LocalRankLock::~LocalRankLock() {
    if (slot_index_ == 0) {
        unlink(lock_file_.c_str());
    }
    close(descriptor_);
}

bool LocalRankLock::try_lock_range(short lock_type, int start_offset, int length) const {
    // POSIX record locks are per process, so workers and the MPI helper do not inherit them.
    struct flock range{
        .l_type = lock_type, .l_whence = SEEK_SET, .l_start = start_offset, .l_len = length};
    if (descriptor_ >= 0 && fcntl(descriptor_, F_SETLK, &range) == 0) {
        return true;
    }
    if (descriptor_ < 0 || (errno != EAGAIN && errno != EACCES)) {
        throw InputError(
            fmt::format("cannot lock {}: {}; set TMPDIR to a directory on a local file system",
                        lock_file_.string(), std::strerror(errno)));
    }
    return false;
}

void LocalRankLock::release_waiting_ranks() const {
    static_cast<void>(try_lock_range(F_UNLCK, probes_running_byte, 1));
}

void LocalRankLock::wait_for_release(Deadline deadline, const InterruptMonitor& interrupts) const {
    while (!try_lock_range(F_RDLCK, probes_running_byte, 1) && get_seconds_until(deadline) > 0) {
        sleep_until(make_deadline(0.1), interrupts);
    }
}

}  // namespace linkmeter
