#include "workflow/dependency_status.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <functional>
#include <system_error>

#include "backend/loader.hpp"
#include "os/subprocess.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr double library_load_timeout_seconds = 3;

/// Returns the path of the MPI library that the MPI helper links to, or the helper's own path if it
/// has no libmpi dependency. Running the helper would initialize MPI, so the dynamic loader only
/// lists the helper's libraries. Throws if the helper or one of its libraries is missing.
std::string find_mpi_library_path() {
    const auto helper_path = get_executable_directory() / "linkmeter-mpi";
    if (access(helper_path.c_str(), X_OK) != 0) {
        throw std::system_error(errno, std::generic_category(), helper_path.string());
    }
    std::filesystem::current_path(get_executable_directory());
    // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
    auto* listing = popen("LD_TRACE_LOADED_OBJECTS=1 exec ./linkmeter-mpi", "r");
    if (listing == nullptr) {
        throw std::system_error(errno, std::generic_category(), helper_path.string());
    }
    std::string library_path = helper_path.string();
    for (std::array<char, 4096> line{}; std::fgets(line.data(), line.size(), listing) != nullptr;) {
        const auto fields = split_string(line.data(), "=>");
        if (fields.size() == 2 && fields[1] == "not found") {
            throw std::runtime_error(
                fmt::format("{} needs {}, which was not found", helper_path.string(), fields[0]));
        }
        if (fields.size() == 2 && fields[0].starts_with("libmpi")) {
            library_path = fields[1].substr(0, fields[1].rfind(" ("));
        }
    }
    pclose(listing);
    return library_path;
}

struct OptionalDependency {
    std::string name;
    /// Returns the version or path, or throws with the reason why the dependency is missing.
    std::function<std::string()> get_description;
};

std::vector<OptionalDependency> list_optional_dependencies() {
    std::vector<OptionalDependency> dependencies;
    for (const auto& runtime : list_runtimes()) {
        dependencies.push_back(
            {runtime.name, [&] { return read_installed_runtime_version(runtime); }});
    }
    for (const auto& runtime : list_runtimes()) {
        dependencies.push_back({runtime.telemetry_library_name, runtime.find_telemetry_library});
    }
    dependencies.push_back({"MPI", find_mpi_library_path});
    return dependencies;
}

// Each subprocess sends one message: `found_flag` or `missing_flag`, then the description.
constexpr char found_flag = '1';
constexpr char missing_flag = '0';

std::string encode_dependency_status(const OptionalDependency& dependency) {
    try {
        return found_flag + dependency.get_description();
    } catch (const std::exception& error) {
        return missing_flag + std::string(error.what());
    }
}

DependencyStatus receive_dependency_status(const std::string& name, Subprocess& subprocess,
                                           Deadline deadline) {
    const auto event = subprocess.receive_event(deadline);
    const auto exit_description = subprocess.terminate_child(make_deadline(0.2));
    if (event.kind == Subprocess::EventKind::message) {
        return {name, event.message.at(0) == found_flag, event.message.substr(1)};
    }
    return {name, false,
            event.kind == Subprocess::EventKind::timeout
                ? fmt::format("loading timed out after {} s", library_load_timeout_seconds)
                : "the subprocess that loaded the library " + exit_description.value_or("is hung")};
}

}  // namespace

std::vector<DependencyStatus> collect_dependency_statuses() {
    const auto dependencies = list_optional_dependencies();
    std::deque<Subprocess> subprocesses;
    for (const auto& dependency : dependencies) {
        subprocesses.emplace_back([&](const Subprocess::SendFunction& send) {
            send(encode_dependency_status(dependency));
        });
    }
    const auto deadline = make_deadline(library_load_timeout_seconds);
    std::vector<DependencyStatus> statuses;
    statuses.reserve(dependencies.size());
    for (std::size_t index = 0; index < dependencies.size(); ++index) {
        statuses.push_back(
            receive_dependency_status(dependencies[index].name, subprocesses[index], deadline));
    }
    return statuses;
}

}  // namespace linkmeter
