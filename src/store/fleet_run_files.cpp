#include "store/fleet_run_files.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "model/run_file.hpp"
#include "util/errors.hpp"
#include "util/host_range.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

namespace fs = std::filesystem;

/// Maps each path to the error to report instead of loading the file, or to "" if the file should
/// be loaded.
using ErrorsByPath = std::map<std::string, std::string>;

void add_run_file(ErrorsByPath& errors_by_path, const fs::path& path, std::string error) {
    errors_by_path.emplace(path, std::move(error));
    if (errors_by_path.size() > max_host_count) {
        throw InputError(
            fmt::format("the number of run files exceeds the limit of {}", max_host_count));
    }
}

void add_run_directory(ErrorsByPath& errors_by_path, const fs::path& directory) {
    bool has_run_file = false;
    std::error_code error;
    for (fs::directory_iterator entry(directory, error); !error && entry != fs::end(entry);
         entry.increment(error)) {
        const auto& path = entry->path();
        // Skip hidden files, such as editor backups and macOS's "._node1.json".
        if (to_lower_case(path.extension().string()) == ".json" &&
            !path.filename().string().starts_with('.')) {
            // Opening a FIFO without a writer would block forever.
            std::error_code status_error;
            add_run_file(errors_by_path, path,
                         entry->is_other(status_error) ? "the path is not a regular file" : "");
            has_run_file = true;
        }
    }
    if (error || !has_run_file) {
        add_run_file(errors_by_path, directory,
                     error ? error.message() : "the directory contains no .json file");
    }
}

}  // namespace

FleetRunSource list_fleet_run_files(const std::vector<std::string>& paths) {
    ErrorsByPath errors_by_path;
    for (const auto& path : paths) {
        if (std::error_code error; fs::is_directory(path, error)) {
            add_run_directory(errors_by_path, path);
        } else {
            add_run_file(errors_by_path, path, "");
        }
    }
    FleetRunSource fleet_source;
    for (const auto& [path, error] : errors_by_path) {
        fleet_source.file_names.push_back(path);
    }
    fleet_source.load_run = [file_names = fleet_source.file_names,
                             errors = std::move(errors_by_path)](std::size_t file_index) {
        const auto& file_name = file_names.at(file_index);
        if (const auto& error = errors.at(file_name); !error.empty()) {
            throw InputError(file_name + ": " + error);
        }
        return load_run(file_name);
    };
    return fleet_source;
}

}  // namespace linkmeter
