#include <algorithm>
#include <csignal>

#include "run/supervisor.hpp"
#include "tests/sim/sim_platform.hpp"
#include "tests/support/fault_summaries.hpp"

namespace linkmeter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class SoakCommandTest : public SimulatorCommandTest {
protected:
    /// Runs a 6 s soak test of one GPU on each socket.
    linkmeter::Run measure_healthy_soak() {
        EXPECT_EQ(run_simulator("dgx-h100 -- soak --duration 6s --gpu gpu0,gpu4 -o r.json"), 0)
            << get_stdout();
        return load_run(get_path("r.json"));
    }
};

/// Returns the first trace whose "SOURCE DESTINATION METHOD" starts with `trace_prefix`.
RateTrace& find_rate_trace(Run& run, const std::string& trace_prefix) {
    for (auto& trace : run.soak_traces->rate_traces) {
        if (fmt::format("{} {} {}", trace.source, trace.destination, trace.method)
                .starts_with(trace_prefix)) {
            return trace;
        }
    }
    throw std::runtime_error("no trace of " + trace_prefix);
}

/// Multiplies by `factor` the medians after 3 s in the trace of each of `trace_prefixes`.
Run scale_second_half(Run run, const std::vector<std::string>& trace_prefixes, double factor) {
    for (const auto& trace_prefix : trace_prefixes) {
        for (auto& point : find_rate_trace(run, trace_prefix).points) {
            point.median *= point.elapsed_seconds > 3 ? factor : 1;
        }
    }
    return run;
}

TEST_F(SoakCommandTest, LoadsEveryLinkGpuMemoryAndArithmeticUnit) {
    auto run = measure_healthy_soak();
    // Per GPU: H2D and D2H for both sockets, P2P, GPU memory, FP32 and FP64.
    ASSERT_EQ(run.soak_traces->rate_traces.size(), 16U);
    for (const auto& trace : run.soak_traces->rate_traces) {
        ASSERT_EQ(trace.points.size(), 6U);
        EXPECT_GT(trace.points.back().minimum, 0.5 * trace.points.back().median);
    }
    const auto spec = *run.machine.gpus[4].spec;
    EXPECT_NEAR(find_rate_trace(run, "gpu4 gpu4 fp32").points[0].median / *spec.fp32_peak, 0.99,
                0.01);
    EXPECT_NEAR(find_rate_trace(run, "gpu4 gpu4 fp64").points[0].median / *spec.fp64_peak, 0.99,
                0.01);
    EXPECT_THAT(get_stdout(), HasSubstr("gpu4 fp64, GFLOP/s"));
    EXPECT_EQ(run.soak_traces->gpu_traces.at(1).points.size(), 6U);
    EXPECT_GE(run.measuring_seconds, 6);
    EXPECT_EQ(std::ranges::count(run.results, OpenEnum(ProbeId::soak), &Result::probe), 0);
}

TEST_F(SoakCommandTest, AttributesDeclineToLoadedComponent) {
    auto run = measure_healthy_soak();
    EXPECT_THAT(list_fault_summaries(scale_second_half(run, {"gpu4 gpu4 kernel"}, 0.8)),
                ElementsAre("soak-decline gpu4"));
    EXPECT_THAT(list_fault_summaries(scale_second_half(run, {"gpu4 gpu4 fp32"}, 0.8)), IsEmpty());
    EXPECT_THAT(list_fault_summaries(scale_second_half(run, {"gpu4 gpu4 fp32"}, 0.7)),
                ElementsAre("soak-decline gpu4"));
    const auto remote_decline = scale_second_half(run, {"numa1 gpu0", "gpu0 numa1"}, 0.3);
    EXPECT_THAT(list_fault_summaries(remote_decline), ElementsAre("soak-decline cpu0,cpu1"));
    auto local_and_remote_decline =
        scale_second_half(remote_decline, {"numa0 gpu0", "gpu0 numa0"}, 0.3);
    EXPECT_THAT(list_fault_summaries(local_and_remote_decline), ElementsAre("soak-decline gpu0"));
    local_and_remote_decline.machine.gpus[1].process_description = "1 compute process";
    EXPECT_THAT(list_fault_summaries(local_and_remote_decline), IsEmpty());
}

TEST_F(SoakCommandTest, IgnoresAnomalyInSingleStep) {
    auto run = measure_healthy_soak();
    auto& points = find_rate_trace(run, "gpu4 gpu4 kernel").points;
    points[2].minimum = 1;
    run.soak_traces->gpu_traces[0].points[1].sensors.pcie_mode = {1, 16};
    EXPECT_THAT(list_fault_summaries(run), IsEmpty());
    points[4].minimum = 1;
    run.soak_traces->gpu_traces[0].points[2].sensors.pcie_mode = {1, 16};
    EXPECT_THAT(list_fault_summaries(run), ElementsAre("pcie-degraded gpu0", "soak-unsteady gpu4"));
}

TEST_F(SoakCommandTest, ScalesErrorThresholdWithDurationAndDetectsBursts) {
    auto run = measure_healthy_soak();
    run.health[0].errors_during_run["pcie_replay"] = 3000;
    EXPECT_THAT(list_fault_summaries(run), ElementsAre("link-errors gpu0"));
    run.measuring_seconds = 3600;
    auto& points = run.soak_traces->gpu_traces[0].points;
    for (auto& point : points) {
        point.error_increases["pcie_replay"] =
            static_cast<std::uint64_t>(500 * point.elapsed_seconds);
        point.elapsed_seconds *= 600;
    }
    EXPECT_THAT(list_fault_summaries(run), IsEmpty());
    points[4].error_increases = points[3].error_increases;
    EXPECT_THAT(evaluate_run(run).finding_set.findings.at(0).message,
                HasSubstr("1000 between 3000 and 3600 s"));
    run.soak_traces->gpu_traces.clear();
    run.health[0].errors_during_run["aer_fatal"] = 1;
    EXPECT_EQ(evaluate_run(run).finding_set.get_verdict(), Verdict::critical);
}

TEST_F(SoakCommandTest, NamesGpuWithDataCorruptionOrArithmeticErrors) {
    for (const auto* fault : {"corrupt", "bad-arithmetic"}) {
        EXPECT_EQ(
            run_simulator(fmt::format(
                "dgx-h100 --fault {}:gpu1 -- soak --duration 1s --gpu 0,1,2 -o r.json", fault)),
            2);
        EXPECT_THAT(list_fault_summaries(load_run(get_path("r.json"))),
                    ElementsAre("wrong-data gpu1"))
            << fault;
    }
}

TEST_F(SoakCommandTest, SigintKeepsCompletedStepsAndGivesUnknownVerdict) {
    sim::SimPlatform platform(sim::make_node("gh200"));
    const auto run =
        supervise_job(platform, {.request = Request{Profile::quick}, .soak_seconds = 3600},
                      make_timeouts(7200), InterruptMonitor(),
                      [](std::size_t /*completed_count*/, std::size_t /*total_count*/,
                         const std::string& description) {
                          if (description.starts_with("soak") &&
                              description.find(" 180 s") != std::string::npos) {
                              std::raise(SIGINT);
                          }
                      });
    EXPECT_EQ(run.outcome, Outcome::interrupted);
    EXPECT_EQ(evaluate_run(run).finding_set.get_verdict(), Verdict::unknown);
    ASSERT_EQ(run.soak_traces->rate_traces.size(), 5U);
    for (const auto& trace : run.soak_traces->rate_traces) {
        EXPECT_GE(trace.points.size(), 2U);
        EXPECT_LT(trace.points.size(), 60U);
    }
    EXPECT_THAT(run.soak_traces->gpu_traces.at(0).points, testing::Not(IsEmpty()));
}

TEST_F(SoakCommandTest, SavesRunWhenInterrupted) {
    EXPECT_EQ(run_simulator("gh200 -- soak --duration 100d -o r.json",
                            "timeout --preserve-status -s INT 1"),
              3);
    EXPECT_EQ(load_run(get_path("r.json")).outcome, Outcome::interrupted);
}

}  // namespace
}  // namespace linkmeter
