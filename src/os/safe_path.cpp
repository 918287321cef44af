#include "os/safe_path.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <string>
#include <system_error>
#include <utility>

#include "util/errors.hpp"

// The sysctl fs.protected_symlinks is not sufficient: it may be disabled, and it protects only the
// last component of a path. PathResolver therefore checks every component.

namespace linkmeter {
namespace {

namespace fs = std::filesystem;

constexpr int max_symlink_count = 40;  // as in Linux

[[noreturn]] void throw_errno() {
    throw InputError(std::generic_category().message(errno));
}

void check_system_call(bool has_succeeded) {
    if (!has_succeeded) {
        throw_errno();
    }
}

/// An O_PATH descriptor of a file, directory or symlink.
class PathDescriptor {
public:
    explicit PathDescriptor(int descriptor) : descriptor_(descriptor) {
        if (descriptor < 0) {
            throw_errno();
        }
    }
    ~PathDescriptor() { close(descriptor_); }
    PathDescriptor(const PathDescriptor&) = delete;
    PathDescriptor& operator=(const PathDescriptor&) = delete;

    void swap(PathDescriptor& other) noexcept { std::swap(descriptor_, other.descriptor_); }
    [[nodiscard]] int get_descriptor() const { return descriptor_; }
    [[nodiscard]] struct stat get_status() const {
        struct stat status{};
        check_system_call(fstat(descriptor_, &status) == 0);
        return status;
    }

private:
    int descriptor_;
};

class PathResolver {
public:
    void resolve_path(const fs::path& path) {
        for (const auto& name : path) {
            if (!name.empty()) {
                resolve_entry(name);
            }
        }
    }

    [[nodiscard]] int duplicate_descriptor() const {
        return fcntl(current_entry_.get_descriptor(), F_DUPFD_CLOEXEC, 0);
    }

private:
    [[nodiscard]] PathDescriptor open_entry(const fs::path& name, int flags) const {
        // Only O_DIRECTORY triggers an automount.
        const int directory_descriptor =
            openat(current_entry_.get_descriptor(), name.c_str(), flags | O_DIRECTORY);
        return PathDescriptor(directory_descriptor >= 0
                                  ? directory_descriptor
                                  : openat(current_entry_.get_descriptor(), name.c_str(), flags));
    }

    void resolve_entry(const fs::path& name) {
        is_in_shared_directory_ |=
            name != "/" && (current_entry_.get_status().st_mode & (S_IWGRP | S_IWOTH)) != 0;
        auto next_entry = open_entry(name, O_PATH | O_CLOEXEC | O_NOFOLLOW);
        const auto entry_status = next_entry.get_status();
        if (!S_ISLNK(entry_status.st_mode)) {
            current_entry_.swap(next_entry);
            return;
        }
        if (is_in_shared_directory_ && entry_status.st_uid != 0) {
            throw InputError(
                name.string() +
                " is another user's symlink in a shared directory, which root does not "
                "follow");
        }
        if (++symlink_count_ > max_symlink_count) {
            throw InputError(std::generic_category().message(ELOOP));
        }
        // The target of a procfs link such as /proc/self/fd/0 may have no path.
        if (struct statfs filesystem_status{};
            fstatfs(next_entry.get_descriptor(), &filesystem_status) == 0 &&
            filesystem_status.f_type == PROC_SUPER_MAGIC) {
            open_entry(name, O_PATH | O_CLOEXEC).swap(current_entry_);
            return;
        }
        std::string target(PATH_MAX, '\0');
        const auto length =
            readlinkat(next_entry.get_descriptor(), "", target.data(), target.size());
        check_system_call(length >= 0);
        resolve_path(target.substr(0, length));
    }

    PathDescriptor current_entry_{open("/proc/self/cwd", O_PATH | O_CLOEXEC)};
    bool is_in_shared_directory_ = false;
    int symlink_count_ = 0;
};

}  // namespace

SafePath::SafePath(const fs::path& path) : path_(path) {
    if (geteuid() == 0 && !path.empty()) {
        PathResolver resolver;
        resolver.resolve_path(path);
        descriptor_ = resolver.duplicate_descriptor();
        check_system_call(descriptor_ >= 0);
        path_ = "/proc/self/fd/" + std::to_string(descriptor_);
    }
}

SafePath::~SafePath() {
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
}

}  // namespace linkmeter
