#include "workflow/node_run_file.hpp"

#include <fmt/core.h>

#include <utility>

#include "cluster/network_results.hpp"
#include "model/run_file.hpp"
#include "util/errors.hpp"

namespace linkmeter {

Result NodeRunFile::make_failure_result(NodeFailureKind failure_kind,
                                        const std::string& reason) const {
    return make_node_failure_result(failure_kind, run_->host_name, run_->host_name, reason);
}

Result NodeRunFile::make_unfinished_result(const std::string& stage) const {
    return make_failure_result(NodeFailureKind::unfinished,
                               "the node's rank exited unexpectedly during " + stage);
}

std::string NodeRunFile::serialize_run(const std::vector<Result>& failure_results) const {
    auto run = *run_;
    run.results.insert(run.results.end(), failure_results.begin(), failure_results.end());
    return to_json(run);
}

void NodeRunFile::save_initial_run(const std::string& stage) {
    files_->save_initial_run(run_->host_name, serialize_run({make_unfinished_result(stage)}));
}

std::string NodeRunFile::save_run(const std::vector<Result>& failure_results) {
    auto run_json = serialize_run(failure_results);
    try {
        files_->save_run(run_->host_name, run_json);
    } catch (const InputError& error) {
        if (!std::exchange(has_reported_save_error_, true)) {
            log_message_(fmt::format("{}: {}", run_->host_name, error.what()));
        }
    }
    return run_json;
}

}  // namespace linkmeter
