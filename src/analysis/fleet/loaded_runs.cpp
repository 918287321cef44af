#include "analysis/fleet/loaded_runs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "analysis/history/staleness.hpp"
#include "util/errors.hpp"
#include "util/host_range.hpp"
#include "util/utc_time.hpp"

namespace linkmeter {
namespace {

/// Limits memory use: each thread may hold a run file of the maximum size.
constexpr unsigned max_loader_thread_count = 16;
constexpr double seconds_per_day = 24 * 3600;
/// Lower bound on the duration of a reboot.
constexpr double min_reboot_seconds = 30;

/// Both fields are empty for a fleet baseline file.
struct LoadResult {
    std::optional<NodeSummary> summary;
    std::string error_message;
};

LoadResult load_and_summarize_run(const FleetRunSource& run_source, std::size_t run_index,
                                  const FleetCriteria& criteria, InternPool& intern_pool) {
    const auto& file_name = run_source.file_names[run_index];
    bool is_loaded = false;
    try {
        const auto run = run_source.load_run(run_index);
        is_loaded = true;
        if (run.versions.contains(fleet_baseline_key)) {
            return {};
        }
        if (run.host_name.empty() || run.host_name.size() > max_host_name_length) {
            throw InputError(fmt::format("host name has {} characters, expected 1 to {}",
                                         run.host_name.size(), max_host_name_length));
        }
        auto summary = summarize_run(run, criteria, intern_pool);
        summary.node.run_index = run_index;
        summary.node.file_name = file_name;
        return {std::move(summary)};
    } catch (const std::exception& error) {
        const bool does_error_name_file =
            !is_loaded && dynamic_cast<const InputError*>(&error) != nullptr;
        return {.error_message = does_error_name_file
                                     ? error.what()
                                     : fmt::format("{}: {}", file_name, error.what())};
    }
}

std::vector<LoadResult> load_and_summarize_runs(const FleetRunSource& run_source,
                                                const FleetCriteria& criteria,
                                                std::vector<InternPool>& intern_pools) {
    std::vector<LoadResult> load_results(run_source.file_names.size());
    intern_pools.resize(
        std::clamp(std::thread::hardware_concurrency(), 1U, max_loader_thread_count));
    std::atomic<std::size_t> next_run_index = 0;
    std::vector<std::future<void>> loader_tasks;
    loader_tasks.reserve(intern_pools.size());
    for (auto& intern_pool : intern_pools) {
        // If a login node's thread limit prevents a new thread, `future::get` runs the task.
        loader_tasks.push_back(std::async(std::launch::async | std::launch::deferred, [&] {
            for (auto i = next_run_index++; i < load_results.size(); i = next_run_index++) {
                load_results[i] = load_and_summarize_run(run_source, i, criteria, intern_pool);
            }
        }));
    }
    for (auto& loader_task : loader_tasks) {
        loader_task.get();
    }
    return load_results;
}

/// Returns a key that is largest for the run to evaluate: the run with the latest start time. Ties
/// select a real run over a simulated run, and then the worse verdict.
auto make_recency_key(const NodeSummary& summary) {
    constexpr std::array verdict_ranks{0, 2, 3, 1};
    const auto& node = summary.node;
    return std::tuple(parse_time(node.start_time), !summary.signature.is_simulated,
                      verdict_ranks.at(static_cast<std::size_t>(node.finding_set.get_verdict())));
}

/// Reports a run with another boot id that started less than `min_reboot_seconds` before
/// `newest_run`. Unconfigured nodes may all be named localhost, and only one would be evaluated.
void report_reused_host_name(NodeSummary& newest_run, const std::vector<NodeSummary*>& host_runs) {
    const auto start_time = parse_time(newest_run.node.start_time);
    const auto other_machine_run =
        std::ranges::find_if(host_runs, [&](const NodeSummary* other_run) {
            const auto other_start_time = parse_time(other_run->node.start_time);
            return start_time && other_start_time &&
                   std::difftime(*start_time, *other_start_time) < min_reboot_seconds &&
                   !other_run->boot_id.empty() && !newest_run.boot_id.empty() &&
                   other_run->boot_id != newest_run.boot_id;
        });
    if (other_machine_run != host_runs.end()) {
        newest_run.add_finding(make_inconclusive_finding(
            FindingCode::host_reused, {},
            fmt::format("{} is from another machine with the same host name and was not evaluated",
                        (*other_machine_run)->node.file_name)));
    }
}

void add_stale_finding(NodeSummary& summary, std::string message, std::string next_step) {
    auto finding = make_inconclusive_finding(FindingCode::stale, {}, std::move(message));
    finding.next_step = std::move(next_step);
    summary.add_finding(std::move(finding));
}

/// A run recorded with a wrong system clock would hide all later runs of the host.
void report_future_timestamp(NodeSummary& newest_run, std::size_t run_count,
                             std::time_t current_time) {
    const auto start_time = parse_time(newest_run.node.start_time);
    if (run_count > 1 && start_time &&
        std::difftime(*start_time, current_time) > max_clock_skew_seconds) {
        add_stale_finding(newest_run,
                          fmt::format("{} has a start time in the future, so it may "
                                      "not be the newest of the host's {} runs",
                                      newest_run.node.file_name, run_count),
                          "Correct the node's system clock and remove this file.");
    }
}

std::multiset<std::string> collect_short_names(const std::vector<std::string>& hosts) {
    std::multiset<std::string> short_names;
    std::ranges::transform(hosts, std::inserter(short_names, short_names.end()), strip_domain);
    return short_names;
}

/// Names each node by its host name without the domain, as Slurm does. Uses the full name if
/// `expected_hosts` has that name, or if two hosts have the same short name.
void assign_node_names(std::vector<NodeSummary>& summaries,
                       const std::vector<std::string>& expected_hosts) {
    std::map<std::string, std::size_t> count_by_short_name;
    for (const auto& summary : summaries) {
        ++count_by_short_name[strip_domain(summary.node.name)];
    }
    const std::set<std::string> expected_names(expected_hosts.begin(), expected_hosts.end());
    std::map<std::string, std::string> expected_name_by_short_name;
    for (const auto& host : expected_hosts) {
        expected_name_by_short_name.emplace(strip_domain(host), host);
    }
    for (auto& summary : summaries) {
        auto& name = summary.node.name;
        const auto short_name = strip_domain(name);
        if (!expected_names.contains(name) && count_by_short_name.at(short_name) == 1) {
            const auto expected_name = expected_name_by_short_name.find(short_name);
            name = name == short_name && expected_name != expected_name_by_short_name.end()
                       ? expected_name->second
                       : short_name;
        }
    }
    std::ranges::sort(
        summaries, is_host_ordered_before,
        [](const NodeSummary& candidate) -> std::string_view { return candidate.node.name; });
}

/// Reports the runs that started more than a day before the median run. A node that failed to run
/// leaves its previous run file in the directory.
void report_outdated_runs(std::vector<NodeSummary>& summaries) {
    std::vector<std::pair<std::time_t, std::string>> start_times;
    for (const auto& summary : summaries) {
        if (const auto start_time = parse_time(summary.node.start_time)) {
            start_times.emplace_back(*start_time, summary.node.start_time);
        }
    }
    if (start_times.empty()) {
        return;
    }
    std::ranges::sort(start_times);
    const auto& [median_time, median_time_text] = start_times[start_times.size() / 2];
    for (auto& summary : summaries) {
        const auto& start_time_text = summary.node.start_time;
        if (const auto start_time = parse_time(start_time_text);
            std::difftime(median_time, start_time.value_or(0)) > seconds_per_day) {
            add_stale_finding(
                summary,
                fmt::format(
                    "the run's start time is {}, but the median start time of the fleet is {}",
                    start_time ? start_time_text : "unknown", median_time_text),
                "Measure the node again, or accept older runs with --max-age.");
        }
    }
}

/// Reports each node that missed the last `cluster` launch: more than half of the node's partners
/// have a newer run that has no measurement with the node.
void report_earlier_launches(std::vector<NodeSummary>& summaries) {
    std::map<std::string_view, const NodeSummary*> summary_by_host;
    for (const auto& summary : summaries) {
        if (!summary.network_record.is_empty()) {
            summary_by_host.emplace(summary.network_record.host, &summary);
        }
    }
    for (auto& summary : summaries) {
        const auto& record = summary.network_record;
        std::set<std::string_view> partner_hosts;
        for (const auto& measurement : record.measurements) {
            partner_hosts.insert(measurement.partner_host);
        }
        const auto remeasured_partner_count =
            std::ranges::count_if(partner_hosts, [&](std::string_view host) {
                const auto found = summary_by_host.find(host);
                if (found == summary_by_host.end()) {
                    return false;
                }
                const auto& partner_summary = *found->second;
                return std::ranges::count(partner_summary.network_record.measurements, record.host,
                                          &NetworkMeasurement::partner_host) == 0 &&
                       parse_time(partner_summary.node.start_time) >
                           parse_time(summary.node.start_time);
            });
        // After an aborted launch, too, only one node of a pair may have a measurement, so a run
        // with failures is not reported.
        if (record.failures.empty() && 2 * remeasured_partner_count > std::ssize(partner_hosts)) {
            add_stale_finding(
                summary,
                "the run is from an earlier cluster launch: most of its partners have newer runs "
                "that do not include this node",
                "Run linkmeter cluster again with this node included.");
        }
    }
}

}  // namespace

std::string strip_domain(const std::string& host) {
    const bool is_ip_address = host.find_first_not_of("0123456789.") == std::string::npos;
    const auto short_name = host.substr(0, host.find('.'));
    return is_safe_host_name(host) && is_safe_host_name(short_name) && !is_ip_address ? short_name
                                                                                      : host;
}

std::vector<std::string> list_additional_hosts(const std::vector<std::string>& launched_hosts,
                                               const std::vector<std::string>& expected_hosts) {
    const auto short_names = collect_short_names(launched_hosts);
    const auto expected_short_names = collect_short_names(expected_hosts);
    std::vector<std::string> additional_hosts;
    for (const auto& host : launched_hosts) {
        if (const auto short_name = strip_domain(host); short_names.count(short_name) > 1) {
            additional_hosts.push_back(host);
        } else if (!expected_short_names.contains(short_name)) {
            additional_hosts.push_back(short_name);
        }
    }
    return additional_hosts;
}

LoadedRuns load_runs(const FleetRunSource& run_source, const FleetCriteria& criteria) {
    LoadedRuns loaded_runs;
    auto load_results = load_and_summarize_runs(run_source, criteria, loaded_runs.intern_pools);
    std::map<std::string, std::vector<NodeSummary*>> runs_by_host;
    for (auto& load_result : load_results) {
        if (load_result.summary) {
            runs_by_host[load_result.summary->node.name].push_back(&*load_result.summary);
        } else if (!load_result.error_message.empty()) {
            loaded_runs.unreadable_findings.push_back(
                make_inconclusive_finding(FindingCode::unreadable, {}, load_result.error_message));
        }
    }
    loaded_runs.summaries.reserve(runs_by_host.size());
    for (const auto& [host, host_runs] : runs_by_host) {
        auto* newest_run = std::ranges::max(
            host_runs, {}, [](const auto* candidate) { return make_recency_key(*candidate); });
        report_reused_host_name(*newest_run, host_runs);
        report_future_timestamp(*newest_run, host_runs.size(), criteria.current_time);
        loaded_runs.summaries.push_back(std::move(*newest_run));
    }
    loaded_runs.ignored_run_count =
        load_results.size() - loaded_runs.summaries.size() - loaded_runs.unreadable_findings.size();
    assign_node_names(loaded_runs.summaries, criteria.expected_hosts);
    if (!criteria.max_age_seconds) {
        report_outdated_runs(loaded_runs.summaries);
        report_earlier_launches(loaded_runs.summaries);
    }
    return loaded_runs;
}

}  // namespace linkmeter
