#pragma once

#include <filesystem>

namespace linkmeter {

/// Serializes linkmeter runs on a node. The lock is an flock on a directory that every user can
/// open and none can replace, so it needs no lock file and is released at process exit. Workers
/// close the inherited descriptor at startup.
class MeasurementLock {
public:
    /// If `directory` is empty or does not support locking, `try_lock` always succeeds.
    explicit MeasurementLock(const std::filesystem::path& directory);
    ~MeasurementLock();
    MeasurementLock(const MeasurementLock&) = delete;
    MeasurementLock& operator=(const MeasurementLock&) = delete;

    /// Returns false if another process holds the lock.
    [[nodiscard]] bool try_lock() const;

private:
    int descriptor_;
};

}  // namespace linkmeter
