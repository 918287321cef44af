#include "platform/measurement_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

namespace linkmeter {

MeasurementLock::MeasurementLock(const std::filesystem::path& directory)
    : descriptor_(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) {}

MeasurementLock::~MeasurementLock() {
    if (descriptor_ >= 0) {
        // Unlock explicitly, so that a stuck worker with an inherited descriptor does not keep the
        // lock.
        flock(descriptor_, LOCK_UN);
        close(descriptor_);
    }
}

bool MeasurementLock::try_lock() const {
    return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

}  // namespace linkmeter
