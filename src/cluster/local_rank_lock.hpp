#pragma once

#include <filesystem>

#include "os/deadline.hpp"
#include "os/interrupts.hpp"

namespace linkmeter {

/// Assigns a slot index (0, 1, ...) to each rank that would write the same run file. The first rank
/// to arrive gets slot 0 and is the measuring rank; the others are spare ranks. A slot is a record
/// lock on one byte of a local file, so neither MPI nor local rank numbers are needed.
class LocalRankLock {
public:
    /// Throws InputError if the temporary directory is not writable.
    explicit LocalRankLock(const std::filesystem::path& run_file);
    ~LocalRankLock();
    LocalRankLock(const LocalRankLock&) = delete;
    LocalRankLock& operator=(const LocalRankLock&) = delete;

    [[nodiscard]] int get_slot_index() const { return slot_index_; }
    /// The measuring rank calls this when the node's probes are complete.
    void release_waiting_ranks() const;
    /// Sleeps until release_waiting_ranks is called or `deadline` passes. Spare ranks wait here,
    /// because MPI_Init would busy-wait and disturb the probes. Throws JobInterruptedError.
    void wait_for_release(Deadline deadline, const InterruptMonitor& interrupts) const;

private:
    /// Returns false if another process holds a conflicting lock on the range.
    [[nodiscard]] bool try_lock_range(short lock_type, int start_offset, int length) const;

    std::filesystem::path lock_file_;
    int descriptor_;
    int slot_index_ = 0;
};

}  // namespace linkmeter
