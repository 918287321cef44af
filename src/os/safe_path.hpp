#pragma once

#include <filesystem>

namespace linkmeter {

/// A resolved path to an existing file or directory. If the process runs as root, the constructor
/// rejects a symlink that is not owned by root and is in or below a directory writable by other
/// users. The object keeps the target open, so the path cannot be redirected after the check.
class SafePath {
public:
    /// Throws InputError whose message is the cause, without the path.
    explicit SafePath(const std::filesystem::path& path);
    ~SafePath();
    SafePath(const SafePath&) = delete;
    SafePath& operator=(const SafePath&) = delete;

    /// Valid for the lifetime of this object. May be a /proc path, so do not use it in messages.
    [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }

private:
    int descriptor_ = -1;
    std::filesystem::path path_;
};

}  // namespace linkmeter
