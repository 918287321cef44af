#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace linkmeter {

/// The run files of one cluster job. The directory may be on a shared or a node-local file system.
class ClusterRunFiles {
public:
    /// `path_template` contains %h, which expands to the host name.
    explicit ClusterRunFiles(std::string path_template)
        : path_template_(std::move(path_template)) {}

    [[nodiscard]] const std::string& get_path_template() const { return path_template_; }
    [[nodiscard]] std::filesystem::path get_path(const std::string& host) const;
    /// Throws InputError if the directory cannot be created.
    void create_parent_directory(const std::string& host) const;
    /// Saves this node's run for the first time, after copying the previous job's file to FILE.old.
    /// Throws InputError if a file cannot be written.
    void save_initial_run(const std::string& host, const std::string& run_json);
    /// Writes `run_json` unless the file already has that content. Throws InputError on failure.
    void save_run(const std::string& host, const std::string& run_json);
    /// Returns the files that this job wrote for `hosts`, or for any host if `hosts` is empty.
    [[nodiscard]] std::vector<std::string> list_written_files(
        const std::vector<std::string>& hosts) const;

private:
    std::string path_template_;
    std::filesystem::file_time_type launch_time_ = std::filesystem::file_time_type::clock::now();
    std::set<std::string> saved_files_;
};

}  // namespace linkmeter
