#pragma once

#include <functional>
#include <string>

#include "analysis/fleet/network_record.hpp"
#include "store/cluster_run_files.hpp"

namespace linkmeter {

/// One node's run file, which is saved at every stage because the rank can be killed at any time.
class NodeRunFile {
public:
    NodeRunFile(ClusterRunFiles& files, const Run& run,
                std::function<void(const std::string&)> log_message)
        : files_(&files), run_(&run), log_message_(std::move(log_message)) {}

    /// Saves the run for the first time. Unlike `save_run`, throws InputError on a write error,
    /// because no measurement exists yet that could be lost.
    void save_initial_run(const std::string& stage);
    /// Saves the run with `failure_results` appended, and returns the JSON text. A write error is
    /// logged once and not thrown: a full disk on one node must not end the job.
    std::string save_run(const std::vector<Result>& failure_results);

    /// Returns a result that records a failure of this node.
    [[nodiscard]] Result make_failure_result(NodeFailureKind failure_kind,
                                             const std::string& reason) const;
    /// Returns the failure result that remains in the file if this rank is killed during `stage`.
    [[nodiscard]] Result make_unfinished_result(const std::string& stage) const;

private:
    [[nodiscard]] std::string serialize_run(const std::vector<Result>& failure_results) const;

    ClusterRunFiles* files_;
    const Run* run_;
    std::function<void(const std::string&)> log_message_;
    bool has_reported_save_error_ = false;
};

}  // namespace linkmeter
