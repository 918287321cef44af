#include <gmock/gmock.h>

#include "model/run_file.hpp"
#include "tests/analysis/fleet/fleet_helpers.hpp"
#include "tests/support/sandbox.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class FleetCommand : public testing::Test {
protected:
    void save_runs(const Runs& runs) const {
        for (std::size_t i = 0; i < runs.size(); ++i) {
            sandbox.write_file(fmt::format("runs/{}.json", i), to_json(runs[i]));
        }
    }

    Sandbox sandbox;
};

TEST_F(FleetCommand, ReportsUnreadableFilesAndEvaluatesOthers) {
    save_runs(make_fleet_runs("gh200", 3));
    EXPECT_EQ(sandbox.run_shell("linkmeter fleet runs").exit_code, 0);
    sandbox.write_file("runs/empty.json", "");
    sandbox.write_file("runs/._0.json", "not a run");
    const auto exit_result =
        sandbox.run_shell("mkfifo runs/pipe.json; linkmeter fleet runs gone.json");
    EXPECT_EQ(exit_result.exit_code, 3);
    EXPECT_THAT(
        exit_result.standard_output,
        AllOf(HasSubstr("runs/empty.json: the file is empty"),
              HasSubstr("runs/pipe.json: the path is not a regular file"),
              HasSubstr("gone.json: No such file"), HasSubstr("n[0-2]"), Not(HasSubstr("._0"))));
    for (const auto* invalid_arguments :
         {"", "runs --expect 'n[1-'", "runs --expect ''", "runs -o x.png", "runs --require h2d",
          "runs --baseline gone.json", "."}) {
        EXPECT_EQ(sandbox.run_shell(std::string("linkmeter fleet ") + invalid_arguments).exit_code,
                  3)
            << invalid_arguments;
    }
}

TEST_F(FleetCommand, WritesAcceptanceTableAndSlurmHostLists) {
    auto runs = make_fleet_runs("dgx-h100", 5);
    sim::scale_host_link(runs[1], "gpu3", 0.5);
    sim::scale_host_link(runs[2], "gpu3", 0.5);
    save_runs(runs);
    const auto exit_result = sandbox.run_shell(
        "linkmeter fleet runs --require 'h2d >= 50' --expect 'n[0-5]' -o a.csv -o a.json -o a.bad");
    EXPECT_EQ(exit_result.exit_code, 2);
    EXPECT_THAT(
        exit_result.standard_output,
        AllOf(StartsWith("CRITICAL: 3 of 6 nodes are bad: n[1-2,5]"),
              HasSubstr("scontrol update NodeName='n[1-2]' State=DRAIN"), HasSubstr("SIM000013")));
    EXPECT_EQ(sandbox.read_file("a.bad"), "n[1-2,5]\n");
    EXPECT_THAT(sandbox.read_file("a.json"),
                AllOf(HasSubstr(R"("critical": "n[1-2]")"), HasSubstr(R"("no_report": "n5")")));
    EXPECT_THAT(
        split_string(sandbox.read_file("a.csv"), "\n"),
        ElementsAre(StartsWith("host,verdict"), AllOf(StartsWith("n0,ok"), HasSubstr(",met,")),
                    AllOf(StartsWith("n1,critical"), HasSubstr("SIM000017"), HasSubstr(",unmet,")),
                    testing::_, testing::_, testing::_,
                    AllOf(StartsWith("n5,warning"), HasSubstr("unknown,no run"))));
}

TEST_F(FleetCommand, SavesUsableBaselinePerHardwareGroup) {
    auto runs = make_fleet_runs("pcie-8", 4);
    add_nodes(runs, sim::simulate_noiseless_run("gh200"), 3);
    save_runs(runs);
    sandbox.write_file("lost.json",
                       to_json(sim::simulate_noiseless_run("pcie-8", {"missing:gpu2"})));
    ASSERT_EQ(sandbox.run_shell("linkmeter fleet runs --save-baseline runs/good.json").exit_code,
              0);
    EXPECT_EQ(sandbox.run_shell("linkmeter check runs/0.json --baseline runs/good.json").exit_code,
              0);
    EXPECT_EQ(
        sandbox.run_shell("linkmeter check runs/6.json --baseline runs/good-B.json").exit_code, 0);
    EXPECT_EQ(sandbox.run_shell("linkmeter check lost.json --baseline runs/good.json").exit_code,
              2);
    EXPECT_THAT(sandbox.run_shell("linkmeter fleet runs --baseline runs/good.json").standard_output,
                StartsWith("UNKNOWN: 3 of 7 nodes are unknown: n[4-6]"));
    const auto rejected_result =
        sandbox.run_shell("linkmeter fleet runs --max-age 1h --save-baseline old.json");
    EXPECT_THAT(rejected_result.standard_error, HasSubstr("no baseline was saved"));
    EXPECT_FALSE(std::filesystem::exists(sandbox.get_path() / "old.json"));
}

TEST_F(FleetCommand, EscapesUnsafeHostNamesAndOmitsThemFromCommands) {
    Runs runs;
    add_nodes(runs, sim::simulate_noiseless_run("gh200", {"ecc:gpu0"}), 5);
    runs[1].host_name = "'; touch x; '";
    runs[2].host_name = "<script>\x1b[2J";
    runs[3].host_name = "=1+1";
    runs[4].host_name = "ALL";
    save_runs(runs);
    const auto exit_result =
        sandbox.run_shell("linkmeter fleet runs -o a.html -o a.csv -o a.critical");
    EXPECT_THAT(
        exit_result.standard_output,
        AllOf(HasSubstr("NodeName='n0' "), HasSubstr("Omitted: 4 nodes"), Not(HasSubstr("\x1b"))));
    EXPECT_EQ(sandbox.read_file("a.critical"), "n0\n");
    EXPECT_THAT(sandbox.read_file("a.html"),
                AllOf(HasSubstr(";script&"), Not(HasSubstr("<script"))));
    EXPECT_THAT(sandbox.read_file("a.csv"), Not(HasSubstr("\n=1+1")));
}

}  // namespace
}  // namespace linkmeter
