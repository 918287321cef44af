#include <gmock/gmock.h>

#include "model/run_file.hpp"
#include "tests/support/sandbox.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;
using testing::Not;

class RunCommand : public testing::Test, public Sandbox {
public:
    const std::string gh200_command = "linkmeter-sim gh200 -- --profile quick ";
    /// A shell script that starts a run which hangs on gpu1, and waits until the worker stops
    /// making progress.
    const std::string stalled_run_script = R"sh(
        linkmeter-sim summit --fault hang:gpu1 -- --profile quick -o run.json >report & run=$!
        until worker=$(grep -ls "^PPid:.$run$" /proc/[0-9]*/status); do sleep 0.05; done
        until before=$(cat $worker); sleep 0.5; [ "$(grep -e State -e ctxt $worker)" = \
            "$(echo "$before" | grep -e 'State:.S' -e ctxt)" ]; do :; done
    )sh";
};

TEST_F(RunCommand, MeasuresLocalNodeWithOrWithoutDriver) {
    const auto process_result = run_shell("linkmeter --profile quick --format json");
    ASSERT_EQ(process_result.exit_code, 0) << process_result.standard_error;
    const auto run = parse_run(process_result.standard_output);
    EXPECT_FALSE(run.is_simulated);
    EXPECT_THAT(run.results, testing::Contains(testing::Field(&Result::is_verified, true)));
    if (run.machine.gpus.empty()) {
        write_file("run.json", process_result.standard_output);
        EXPECT_THAT(run_shell("linkmeter report run.json").standard_output,
                    HasSubstr("no GPU found on the PCI bus"));
        EXPECT_EQ(run_shell("linkmeter --probe host_device --no-save").exit_code, 3);
    }
}

TEST_F(RunCommand, SavesRunFileByDefaultWithoutOverwriting) {
    EXPECT_THAT(run_shell(gh200_command + "&& " + gh200_command).standard_error,
                HasSubstr("Saved linkmeter-gh200-"));
    EXPECT_EQ(run_shell(gh200_command + "--no-save >/dev/null; ls -A | wc -l").standard_output,
              "2\n");
}

TEST_F(RunCommand, EveryCommandThatUsesDriverAcceptsTimeout) {
    for (const std::string command : {"run", "topo", "check", "advise", "soak", "cluster"}) {
        EXPECT_THAT(run_shell("linkmeter " + command + " --help").standard_output,
                    testing::ContainsRegex("-t, *--timeout"))
            << command;
    }
}

TEST_F(RunCommand, SummaryDistinguishesCrossSocketPairsFromNvlink) {
    EXPECT_THAT(
        run_shell("linkmeter-sim summit -- --profile quick --probe gpu --no-save").standard_output,
        HasSubstr("6 x NVLink x2 (50.0 GB/s), 9 x across sockets (at most 50.0 GB/s)"));
}

TEST_F(RunCommand, ReportDependsOnlyOnRunFile) {
    const auto process_result = run_shell(gh200_command + "-o %h.json -o %h.txt");
    EXPECT_EQ(process_result.exit_code, 0);
    EXPECT_EQ(read_file("gh200.txt"), process_result.standard_output);
    EXPECT_EQ(run_shell("linkmeter report gh200.json").standard_output,
              process_result.standard_output);
    EXPECT_EQ(run_shell("linkmeter report gh200.json --format json").standard_output,
              read_file("gh200.json"));
    EXPECT_THAT(process_result.standard_output,
                testing::ContainsRegex("NVLink-C2C x10 +450 +engine +34. 7.%"));
}

TEST_F(RunCommand, ExitsWithCodeTwoOnFailedMeasurement) {
    EXPECT_EQ(run_shell("linkmeter-sim gh200 --fault corrupt:gpu0 -- --profile quick").exit_code,
              2);
    EXPECT_EQ(run_shell("linkmeter-sim gh200 --fault no-driver -- --profile quick").exit_code, 2);
    EXPECT_EQ(run_shell("linkmeter-sim gh200 --fault hang-driver -- --timeout 300ms").exit_code, 2);
}

TEST_F(RunCommand, RejectsInvalidUsageInOneLineBeforeMeasuring) {
    // gpu0 hangs in any measurement, so exit code 3 shows that the command failed before measuring.
    for (const auto& [arguments, expected_message] :
         {std::pair("-o no/such/run.json", "No such file"),
          {"-o directory.json", "is a directory"},
          {"-o run.doc", ".json"},
          {"--format yaml", "text, json"},
          {"--profile slow", "quick, standard, full"},
          {"--probe hostdevice", "host_device"},
          {"--probe ''", "--probe is empty"},
          {"--size 0", "not a size"},
          {"--reuse 0", "from 1 to"},
          {"--timeout never", "not a duration"},
          {"--transfer gpu0", "two endpoints"},
          {"--transfer 'gpu0 to gpu9'", "gpu9 does not exist"},
          {"--fast", "--fast"},
          {"measure", "choose from run"}}) {
        const auto process_result = run_shell(
            std::string("mkdir -p directory.json; linkmeter-sim gh200 --fault hang:gpu0 -- ") +
            arguments);
        EXPECT_EQ(process_result.exit_code, 3) << arguments;
        EXPECT_THAT(process_result.standard_error, HasSubstr(expected_message));
        EXPECT_EQ(split_string(process_result.standard_error, "\n").size(), 1U)
            << process_result.standard_error;
    }
    EXPECT_THAT(run_shell(gh200_command + "--gpu gpu7").standard_error,
                HasSubstr("this node has gpu0"));
    EXPECT_EQ(run_shell("ls -A").standard_output, "directory.json\n");
}

TEST_F(RunCommand, SigintSavesPartialResultsAndStopsWorker) {
    const auto process_result =
        run_shell(stalled_run_script + "kill -INT $run; wait $run; echo $?; test ! -e $worker");
    EXPECT_EQ(process_result.standard_output, "3\n");
    EXPECT_EQ(process_result.exit_code, 0);
    const auto run = load_run(get_path() / "run.json");
    EXPECT_EQ(run.outcome, Outcome::interrupted);
    EXPECT_EQ(run.results.front().status, Status::measured);
    EXPECT_EQ(run.results.back().reason.message, "the run was interrupted");
}

TEST_F(RunCommand, SigkillStopsWorkerAndPreservesExistingFile) {
    write_file("run.json", "old");
    const auto process_result =
        run_shell(stalled_run_script +
                  "kill -KILL $run; for i in $(seq 200); do grep -qs 'State:.[RS]' "
                  "$worker || exit 0; sleep 0.05; done; exit 1");
    EXPECT_EQ(process_result.exit_code, 0);
    EXPECT_EQ(read_file("run.json"), "old");
    EXPECT_EQ(run_shell("ls -A").standard_output, "report\nrun.json\n");
}

TEST_F(RunCommand, StdoutWriteErrorStillSavesRunFile) {
    EXPECT_EQ(run_shell(gh200_command + "-o run.json >/dev/full").exit_code, 3);
    EXPECT_EQ(load_run(get_path() / "run.json").host_name, "gh200");
}

TEST_F(RunCommand, PrintsColorAndProgressOnlyOnTerminal) {
    const auto piped_result = run_shell(gh200_command + "--no-save");
    EXPECT_THAT(piped_result.standard_output + piped_result.standard_error, Not(HasSubstr("\033")));
    if (run_shell("command -v script").exit_code != 0) {
        GTEST_SKIP() << "script(1) is not installed, so there is no terminal to try";
    }
    const auto run_on_terminal = [&](const std::string& environment) {
        return run_shell(environment + " TERM=xterm script -qec '" + gh200_command +
                         "--no-save' /dev/null </dev/null")
            .standard_output;
    };
    EXPECT_THAT(run_on_terminal("NO_COLOR="),
                testing::AllOf(HasSubstr("\033[1m"), HasSubstr("[###")));
    EXPECT_THAT(run_on_terminal("NO_COLOR=1"), Not(HasSubstr("\033[1m")));
}

}  // namespace
}  // namespace linkmeter
