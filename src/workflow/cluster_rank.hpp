#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/evaluation/findings.hpp"
#include "cluster/network_plan.hpp"
#include "os/interrupts.hpp"
#include "platform/platform.hpp"
#include "store/cluster_run_files.hpp"

namespace linkmeter {

struct ClusterJob {
    std::filesystem::path helper_path;
    double timeout_seconds = 0;
    /// The network probe is skipped if this is nullopt.
    std::optional<NetworkRequest> network_request;
    /// The `--rail` arguments: NIC port names, or "all".
    std::vector<std::string> rails;
    /// Validates the criteria and the report files. Called before `measure_node` and
    /// `write_report`.
    std::function<void()> prepare_report;
    /// Runs this node's probes within `timeout_seconds`.
    std::function<Run(double timeout_seconds, const InterruptMonitor&)> measure_node;
    /// Evaluates the run files and writes the reports. Called on exactly one rank of the job.
    std::function<Verdict(const std::vector<std::string>& files,
                          const std::vector<std::string>& hosts)>
        write_report;
    /// Shows a status or error message to the user.
    std::function<void(const std::string&)> log_message;
};

/// Runs one rank from start to exit. Returns the job's verdict on the rank that writes the report.
/// The other ranks return ok, or unknown if they lost contact with the job.
Verdict run_cluster_rank(Platform& platform, const ClusterJob& job, ClusterRunFiles& files);

}  // namespace linkmeter
