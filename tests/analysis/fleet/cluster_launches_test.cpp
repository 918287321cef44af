#include <gmock/gmock.h>

#include "analysis/history/staleness.hpp"
#include "analysis/rules/evaluate_run.hpp"
#include "model/run_file.hpp"
#include "reports/fleet/fleet_report.hpp"
#include "reports/formats/monitoring.hpp"
#include "reports/formats/results_csv.hpp"
#include "store/cluster_run_files.hpp"
#include "tests/analysis/fleet/fleet_helpers.hpp"
#include "tests/support/sandbox.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

Runs make_cluster_runs(const StringList& hosts,
                       const std::string& start_time = default_start_time) {
    Runs runs(hosts.size(), sim::simulate_noiseless_run("gh200"));
    for (std::size_t i = 0; i < hosts.size(); ++i) {
        runs[i].host_name = hosts[i];
        runs[i].start_time = start_time;
        for (const auto& partner_host : hosts) {
            if (partner_host != hosts[i]) {
                runs[i].results.push_back({.probe = ProbeId::network,
                                           .source = ComponentId::make_host(hosts[i]),
                                           .destination = ComponentId::make_host(partner_host),
                                           .method = Method::mpi,
                                           .memory = MemoryKind::pageable,
                                           .metric = Metric::copy,
                                           .bytes = 4 * MiB,
                                           .status = Status::measured,
                                           .is_verified = true,
                                           .value = 48,
                                           .unit = Unit::gigabytes_per_second});
            }
        }
    }
    return runs;
}

Run mark_unfinished(Run run) {
    run.results.push_back({.probe = ProbeId::network,
                           .source = ComponentId::make_host(run.host_name),
                           .destination = ComponentId::make_host(run.host_name),
                           .variant = get_name(NodeFailureKind::unfinished),
                           .status = Status::skipped,
                           .reason = {ReasonCode::other, "the job ended early"}});
    return run;
}

StringList list_unknown_hosts(const Runs& runs) {
    return evaluate_fleet_runs(runs).list_hosts({Verdict::unknown});
}

TEST(ClusterLaunches, ReportsNodeWithLowNetworkBandwidth) {
    auto runs = make_cluster_runs({"a", "b", "c", "d", "e"});
    for (auto& run : runs) {
        for (auto& result : run.results) {
            result.value = result.source == "c" || result.destination == "c" ? 12 : result.value;
        }
    }
    const auto fleet = evaluate_fleet_runs(runs);
    EXPECT_THAT(fleet.list_hosts({Verdict::warning, Verdict::critical}), ElementsAre("c"));
    EXPECT_THAT(format_fleet_text(fleet, false), HasSubstr("10 pairs of nodes"));
    EXPECT_THAT(
        build_fleet_baseline(fleet, fleet.hardware_groups.at(0), make_fleet_run_source(runs))
            ->results,
        testing::Each(testing::Field(&Result::probe, testing::Ne(ProbeId::network))));
}

TEST(ClusterLaunches, CountsOnlyPairsWithBothRuns) {
    auto runs = make_cluster_runs({"a", "b", "c"});
    runs.pop_back();
    EXPECT_THAT(format_fleet_verdict_line(evaluate_fleet_runs(runs)),
                testing::AllOf(testing::StartsWith("OK"), HasSubstr("1 pair of nodes")));
    runs.pop_back();
    EXPECT_THAT(list_unknown_hosts(runs), ElementsAre("a"));
}

TEST(ClusterLaunches, ListsQualifiedHostOnceBySlurmName) {
    const StringList launched_hosts{"a.hpc", "b.hpc", "c.hpc"};
    auto runs = make_cluster_runs(launched_hosts);
    runs.pop_back();
    runs[0].results.push_back({.probe = ProbeId::network,
                               .source = ComponentId::make_host("a.hpc"),
                               .destination = ComponentId::make_host("c.hpc"),
                               .variant = get_name(NodeFailureKind::lost),
                               .reason = {ReasonCode::other, "no response"}});
    for (StringList expected_hosts : {StringList{}, StringList{"a", "b", "c"}}) {
        for (const auto& additional_hosts :
             {StringList{}, list_additional_hosts(launched_hosts, expected_hosts)}) {
            expected_hosts.insert(expected_hosts.end(), additional_hosts.begin(),
                                  additional_hosts.end());
            const auto fleet = evaluate_fleet_runs(runs, {.expected_hosts = expected_hosts});
            EXPECT_THAT(fleet.list_hosts({Verdict::ok}), ElementsAre("a", "b"));
            EXPECT_THAT(fleet.list_hosts({Verdict::warning, Verdict::critical}), ElementsAre("c"));
        }
    }
    EXPECT_THAT(list_additional_hosts({"a.one", "a.two", "b.one", "c"}, {"c.one"}),
                ElementsAre("a.one", "a.two", "b"));
}

TEST(ClusterLaunches, DoesNotTreatHostNamedGpu0AsGpu) {
    auto run = make_cluster_runs({"gpu1", "gpu0"}).front();
    std::erase_if(run.results,
                  [](const Result& result) { return result.probe != ProbeId::network; });
    auto evaluation = evaluate_run(run);
    EXPECT_THAT(render_results_csv(run, evaluation), HasSubstr("network,gpu1,gpu0,,,"));
    EXPECT_THAT(render_junit(run, evaluation), HasSubstr(R"(name="gpu0"><skipped)"));
    check_staleness(evaluation.finding_set, run,
                    {.max_age_seconds = 60, .current_time = *parse_time(default_start_time)});
    EXPECT_TRUE(evaluation.finding_set.has_finding(FindingCode::stale));
}

TEST(ClusterLaunches, NodeMissingFromLastLaunchIsUnknown) {
    const auto first_launch_runs = make_cluster_runs({"a", "b", "c", "d", "e"});
    const auto list_unknown_after_relaunch = [&](const StringList& hosts) {
        auto runs = make_cluster_runs(hosts, "2020-01-02T12:05:00Z");
        runs.insert(runs.end(), first_launch_runs.begin(), first_launch_runs.end());
        return list_unknown_hosts(runs);
    };
    EXPECT_THAT(list_unknown_after_relaunch({"a", "b", "c", "d"}), ElementsAre("e"));
    EXPECT_THAT(list_unknown_after_relaunch({"a", "b"}), testing::IsEmpty());
}

TEST(ClusterLaunches, AllNodesAreUnknownIfAllRunsAreUnfinished) {
    const auto runs = make_cluster_runs({"a", "b"});
    EXPECT_THAT(list_unknown_hosts({mark_unfinished(runs[0]), mark_unfinished(runs[1])}),
                ElementsAre("a", "b"));
}

TEST(ClusterLaunches, KeepsButIgnoresFilesOfEarlierLaunch) {
    const Sandbox sandbox;
    const auto runs = make_cluster_runs({"a", "dead", "early"});
    for (const auto& run : {runs[0], runs[1], mark_unfinished(runs[2])}) {
        sandbox.write_file(run.host_name + ".json", to_json(run));
    }
    ClusterRunFiles run_files(sandbox.get_path() / "%h.json");
    run_files.save_initial_run("a", to_json(mark_unfinished(runs[0])));
    const auto launch_time = std::filesystem::last_write_time(run_files.get_path("a"));
    for (const auto* host : {"dead", "early"}) {
        std::filesystem::last_write_time(run_files.get_path(host),
                                         launch_time - std::chrono::seconds(2));
    }
    EXPECT_THAT(run_files.list_written_files({}),
                ElementsAre(EndsWith("/a.json"), EndsWith("/early.json")));
    EXPECT_EQ(sandbox.read_file("a.json.old"), to_json(runs[0]));
}

StringList list_cluster_next_steps(const Runs& runs, FindingCode code) {
    return list_next_steps(evaluate_fleet_runs(runs), code);
}

TEST(NetworkNextSteps, SuggestEnablingGpuDirectOnlyIfUnavailable) {
    auto runs = make_cluster_runs({"a", "b"});
    runs[0].versions[gpudirect_key] = "dma-buf";
    runs[1].versions[gpudirect_key] = no_gpudirect_driver;
    EXPECT_THAT(list_cluster_next_steps(runs, FindingCode::gpudirect),
                ElementsAre("No action is needed.", HasSubstr("To enable GPUDirect RDMA")));
}

TEST(NetworkNextSteps, ReferToNicSpecificationIfPortRateIsUnknown) {
    auto runs = make_cluster_runs({"a", "b"});
    runs[0].machine.nics.clear();
    EXPECT_THAT(list_cluster_next_steps(runs, FindingCode::no_reference),
                ElementsAre(HasSubstr("NIC's specification")));
}

TEST(NetworkNextSteps, DistinguishSmallSizeFromMissingPartnerRun) {
    auto runs = make_cluster_runs({"a", "b"});
    EXPECT_THAT(list_cluster_next_steps({runs[0]}, FindingCode::network_incomplete),
                ElementsAre(HasSubstr("run files of all nodes")));
    runs[0].results.back().bytes = 4 * KiB;
    EXPECT_THAT(list_cluster_next_steps(runs, FindingCode::network_incomplete),
                ElementsAre(HasSubstr("larger --size")));
}

TEST(NetworkNextSteps, DependOnNodeFailureKind) {
    for (const auto& [failure_kind, expected_text] :
         {std::pair(NodeFailureKind::disconnected, "output of the MPI launcher"),
          {NodeFailureKind::interrupted, "increase --timeout"},
          {NodeFailureKind::no_partner, "node and rank counts"}}) {
        auto runs = make_cluster_runs({"a", "b"});
        runs[0] = mark_unfinished(runs[0]);
        runs[0].results.back().variant = get_name(failure_kind);
        EXPECT_THAT(list_cluster_next_steps(runs, FindingCode::network_incomplete),
                    ElementsAre(HasSubstr(expected_text)));
    }
}

TEST(NetworkNextSteps, ReferToNetworkAfterStallOrDataCorruption) {
    auto runs = make_cluster_runs({"a", "b"});
    auto& result = runs[0].results.back();
    result.value.reset();
    result.status = Status::failed;
    result.reason.code = ReasonCode::data_mismatch;
    EXPECT_THAT(list_cluster_next_steps(runs, FindingCode::wrong_data),
                ElementsAre(HasSubstr("NICs, cables and memory")));
    result.status = Status::timed_out;
    result.is_stalled = true;
    EXPECT_THAT(list_cluster_next_steps(runs, FindingCode::stalled),
                ElementsAre(testing::StartsWith("Check the network links")));
}

TEST(NetworkNextSteps, SuggestRelaunchForNodeMissingFromLastLaunch) {
    auto runs = make_cluster_runs({"a", "b"}, "2020-01-02T12:05:00Z");
    runs.push_back(make_cluster_runs({"a", "b", "c"}).back());
    EXPECT_THAT(list_cluster_next_steps(runs, FindingCode::stale),
                ElementsAre(HasSubstr("with this node included")));
}

}  // namespace
}  // namespace linkmeter
