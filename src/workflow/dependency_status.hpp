#pragma once

#include <string>
#include <vector>

namespace linkmeter {

struct DependencyStatus {
    /// The name that `--version` prints, such as "CUDA".
    std::string name;
    bool is_found = false;
    /// The dependency's version or path if `is_found`, and the error message otherwise.
    std::string description;
};

/// Checks each GPU runtime, each management library and the MPI helper. Libraries are loaded only
/// in subprocesses with a timeout, and no driver is initialized.
std::vector<DependencyStatus> collect_dependency_statuses();

}  // namespace linkmeter
