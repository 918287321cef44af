#pragma once

#include <array>
#include <cstddef>
#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/evaluation/evaluation.hpp"
#include "analysis/fleet/network_record.hpp"

// Fleet evaluation: each node is evaluated alone and then compared with its hardware group. The
// rules are in docs/fleet.md.

namespace linkmeter {

/// Loads runs on demand, because the runs of a large fleet do not fit in memory together.
struct FleetRunSource {
    /// One entry per run.
    std::vector<std::string> file_names;
    /// Loads the run with the given index into `file_names`. Called from several threads. If the
    /// function throws, the run is reported as unreadable. An InputError must name the file.
    std::function<Run(std::size_t)> load_run;
};

struct FleetCriteria {
    Criteria node_criteria;
    std::vector<std::string> expected_hosts;
    /// Maximum age of a run relative to `current_time`. If unset, a run is stale if it started more
    /// than a day before the median run of the fleet.
    std::optional<double> max_age_seconds;
    std::time_t current_time = std::time(nullptr);
};

/// The `--require` subjects that the fleet report lists for each node, all in GB/s.
inline constexpr std::array fleet_metric_names{"h2d",         "d2h",      "host_duplex", "peer",
                                               "peer_duplex", "gpu_read", "host_read"};
using FleetRates = std::array<std::optional<double>, fleet_metric_names.size()>;

struct FleetNode {
    /// The Slurm node name: the run's host, usually without its domain.
    std::string name;
    FindingSet finding_set;
    /// Indices into FleetRunSource::file_names and Fleet::hardware_groups. Both are unset for a
    /// host without a run.
    std::optional<std::size_t> run_index;
    std::optional<std::size_t> group_index;
    std::string file_name;
    std::string start_time;
    /// One entry per GPU; an empty string if the serial number is unknown.
    std::vector<std::string> gpu_serials;
    /// For each metric, the rate of the node's slowest route or component.
    FleetRates lowest_rates;
    /// The run is complete, has measurements and no failed case, and had exclusive use of the node.
    bool is_uncontended = false;
};

/// Nodes that are compared with each other because they have the same CPU and GPU models and
/// similar device counts.
struct HardwareGroup {
    std::string name;  ///< "A" for the largest group, then "B"
    /// For example "8 x NVIDIA H100, 2 x Xeon 8480C, 2 TiB, 8 NICs".
    std::string hardware_description;
    bool is_simulated = false;
    std::vector<std::size_t> node_indices;  ///< indices into Fleet::nodes
    FleetRates median_rates;
};

struct Fleet {
    std::vector<FleetNode> nodes;  ///< sorted by name
    std::vector<HardwareGroup> hardware_groups;
    std::vector<std::string> clauses;  ///< the text of each `--require` clause
    std::vector<NetworkRecord> network_records;
    /// The findings that belong to no single node, and the coverage of the fleet verdict.
    FindingSet fleet_findings;

    /// Returns `fleet_findings` together with the findings of every node.
    [[nodiscard]] FindingSet merge_findings() const;
    /// Returns the names of the nodes whose verdict is in `verdicts`.
    [[nodiscard]] std::vector<std::string> list_hosts(const std::vector<Verdict>& verdicts) const;
    /// Returns the names of the nodes that have no run.
    [[nodiscard]] std::vector<std::string> list_missing_hosts() const;
    [[nodiscard]] std::vector<std::string> list_group_hosts(const HardwareGroup& group) const;
};

/// Returns the Slurm node names of the `launched_hosts` that are not in `expected_hosts`.
std::vector<std::string> list_additional_hosts(const std::vector<std::string>& launched_hosts,
                                               const std::vector<std::string>& expected_hosts);

Fleet evaluate_fleet(const FleetRunSource& run_source, const FleetCriteria& criteria);

/// Reloads the runs of the healthy nodes in `group` and returns the median of those runs. Returns
/// nullopt if no node is healthy, that is, uncontended and with the verdict ok.
std::optional<Run> build_fleet_baseline(const Fleet& fleet, const HardwareGroup& group,
                                        const FleetRunSource& run_source);

}  // namespace linkmeter
