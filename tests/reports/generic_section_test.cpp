#include "reports/formats/html.hpp"
#include "reports/formats/markdown.hpp"
#include "reports/formats/monitoring.hpp"
#include "reports/formats/results_csv.hpp"
#include "reports/formats/text.hpp"
#include "reports/node/node_page.hpp"
#include "reports/node/run_report.hpp"
#include "tests/support/simulated_run.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using namespace testing;

/// Returns a run with a bandwidth, a compute throughput and a failure of the probe "trial".
linkmeter::Run make_run_with_unknown_probe() {
    auto run = run_simulated_node(make_noiseless_node("summit"), {.profile = Profile::quick});
    const auto probe = OpenEnum<ProbeId>::parse_name("trial");
    run.results = {{.probe = probe,
                    .source = "numa0",
                    .destination = "gpu0",
                    .method = Method::copy_engine,
                    .metric = Metric::copy,
                    .bytes = MiB,
                    .status = Status::measured,
                    .value = 37.5,
                    .unit = Unit::gigabytes_per_second},
                   {.probe = probe,
                    .source = "gpu0",
                    .destination = "gpu0",
                    .metric = OpenEnum<Metric>::parse_name("bf16_gemm"),
                    .status = Status::measured,
                    .value = 625,
                    .unit = Unit::gigaflops},
                   {.probe = probe,
                    .source = "gpu1",
                    .destination = "gpu1",
                    .metric = OpenEnum<Metric>::parse_name("bf16_gemm"),
                    .status = Status::failed,
                    .unit = Unit::gigaflops}};
    return run;
}

TEST(GenericSection, UnknownProbeAppearsInEveryFormat) {
    const auto run = make_run_with_unknown_probe();
    EXPECT_THAT(
        to_text(build_run_report(run, {}), false),
        AllOf(HasSubstr("Results of trial"),
              ContainsRegex("numa0 -> gpu0 +copy +copy engine +1 MiB +GB/s +50.0 +37.5 75%"),
              ContainsRegex("gpu0 +bf16 gemm +GFLOP/s +625\n"),
              ContainsRegex("gpu1 +bf16 gemm +GFLOP/s +FAIL\n")));
    const auto page = build_node_page(run, {});
    EXPECT_THAT(to_markdown("A", page),
                AllOf(HasSubstr("### Results of trial"), HasSubstr("| 37.5 (75%) |")));
    EXPECT_THAT(to_html("A", page), AllOf(HasSubstr("Results of trial"), HasSubstr(">625<")));
    EXPECT_THAT(render_results_csv(run, {}), ContainsRegex(",trial,gpu0,gpu0,.*,625,GFLOP/s,"));
    EXPECT_THAT(render_junit(run, {}), HasSubstr(R"(trial gpu0 bf16_gemm [GFLOP/s]" value="625")"));
    EXPECT_THAT(render_prometheus(run, {}),
                AllOf(ContainsRegex("per_second.probe=\"trial\"[^\n]* 37500000000\n"),
                      ContainsRegex("measurement.probe=\"trial\"[^\n]*\"GFLOP/s\". 625\n")));
}

TEST(GenericSection, IsOmittedForProbeThatDidNotRun) {
    const linkmeter::Run run{
        .results = {{.probe = OpenEnum<ProbeId>::parse_name("trial"),
                     .reason = {ReasonCode::unsupported, "library not found"}}}};
    EXPECT_THAT(to_text(build_run_report(run, {}), false),
                AllOf(Not(HasSubstr("Results of")), HasSubstr("trial: library not found")));
}

}  // namespace
}  // namespace linkmeter
