#include "store/cluster_run_files.hpp"

#include <glob.h>

#include <algorithm>

#include "analysis/fleet/network_record.hpp"
#include "model/run_file.hpp"
#include "os/file_input.hpp"
#include "os/file_output.hpp"
#include "store/path_template.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> find_matching_files(const std::string& path_template) {
    std::string escaped_template;
    for (const char character : path_template) {
        escaped_template +=
            std::string_view("*?[\\").find(character) == std::string_view::npos ? "" : "\\";
        escaped_template += character;
    }
    glob_t matches{};
    glob(expand_path_template(escaped_template, "*").c_str(), 0, nullptr, &matches);
    std::vector<std::string> files(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
    return files;
}

/// True if `file` was saved by a rank that had not finished measuring. An unreadable file also
/// counts as in progress, so that the fleet report names the file.
bool is_run_in_progress(const std::string& file) {
    try {
        return std::ranges::any_of(make_network_record(load_run(file)).failures,
                                   [](const NetworkFailure& failure) {
                                       return failure.failure_kind == NodeFailureKind::unfinished;
                                   });
    } catch (const InputError&) {
        return true;
    }
}

}  // namespace

fs::path ClusterRunFiles::get_path(const std::string& host) const {
    return expand_path_template(path_template_, host);
}

void ClusterRunFiles::create_parent_directory(const std::string& host) const {
    make_directory(get_path(host).parent_path());
}

void ClusterRunFiles::save_initial_run(const std::string& host, const std::string& run_json) {
    const auto file = get_path(host);
    std::error_code error;
    if (fs::is_regular_file(file, error)) {
        write_atomically(file.string() + ".old", read_input_file(file, 256 * MiB));
    }
    save_run(host, run_json);
    // Use the file's timestamp, because the file server's clock may differ from this host's.
    if (const auto write_time = fs::last_write_time(file, error); !error) {
        launch_time_ = write_time;
    }
}

void ClusterRunFiles::save_run(const std::string& host, const std::string& run_json) {
    const auto file = get_path(host);
    create_parent_directory(host);
    if (read_system_file(file) != trim_whitespace(run_json)) {
        write_atomically(file, run_json);
    }
    saved_files_.insert(file);
}

std::vector<std::string> ClusterRunFiles::list_written_files(
    const std::vector<std::string>& hosts) const {
    auto files = hosts.empty() ? find_matching_files(path_template_) : std::vector<std::string>{};
    for (const auto& host : hosts) {
        files.push_back(get_path(host));
    }
    // A file that another rank wrote before `launch_time_` is from an earlier job, unless that rank
    // started up to `max_start_skew` earlier. The file is then still in progress, because no rank
    // can finish before all ranks have started.
    constexpr std::chrono::seconds max_start_skew(10);
    std::erase_if(files, [&](const std::string& file) {
        std::error_code error;
        const auto write_time = fs::last_write_time(file, error);
        return !saved_files_.contains(file) && write_time < launch_time_ &&
               (write_time < launch_time_ - max_start_skew || !is_run_in_progress(file));
    });
    return files;
}

}  // namespace linkmeter
