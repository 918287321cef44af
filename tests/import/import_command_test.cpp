#include "model/run_file.hpp"
#include "tests/support/evaluation_helpers.hpp"
#include "tests/support/import_fixtures.hpp"
#include "tests/support/sandbox.hpp"
#include "tests/support/text_edits.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST(ImportCommand, WritesRunFilesThatCheckAccepts) {
    const Sandbox directory;
    const auto text = make_nvbandwidth_node_output({"NVIDIA H200"}, 1, 54, 0) +
                      make_nvbandwidth_test("a_new_test", 1, 1, encode_cell_position);
    directory.write_file("utf16.txt", encode_utf16(text));
    const auto process_result =
        directory.run_shell("linkmeter import - --size 64 --host n1 -o %h.json <utf16.txt");
    EXPECT_EQ(process_result.exit_code, 0);
    EXPECT_THAT(process_result.standard_error, HasSubstr("Not imported from stdin: a_new_test"));
    EXPECT_THAT(process_result.standard_output, HasSubstr("neither measured nor verified"));
    EXPECT_EQ(parse_run(directory.read_file("n1.json")).results.at(0).bytes, 64 * MiB);
    EXPECT_THAT(directory.run_shell("linkmeter check n1.json").standard_output,
                StartsWith("OK: 1 of 1 GPU"));

    directory.write_file("a.json",
                         make_comm_scope_json({{"ZeroCopy_HostToGPU/0/0/log2(N):30", 9}}, "a"));
    directory.write_file("b.json",
                         make_comm_scope_json({{"ZeroCopy_HostToGPU/0/0/log2(N):30", 8}}, "b"));
    EXPECT_EQ(directory.run_shell("linkmeter import a.json b.json -o both.json").exit_code, 3);
    EXPECT_EQ(directory.run_shell("linkmeter import a.json b.json -o run-%h.json").exit_code, 0);
    EXPECT_EQ(format_imported_values(parse_run(directory.read_file("run-b.json"))), "numa0>gpu0 8");
    EXPECT_EQ(directory.run_shell("linkmeter import").exit_code, 3);
}

TEST(ImportCommand, ReportsOmitUnknownDateAndSkipUnevaluatedGpus) {
    const Sandbox directory;
    const auto test_output =
        make_nvbandwidth_test("device_to_host_memcpy_ce", 1, 1, [](int, int) { return 54; }, "<-");
    directory.write_file("named.txt",
                         make_nvbandwidth_header("v0.8", {"NVIDIA H200"}) + test_output);
    directory.write_file("unnamed.txt", test_output);
    const auto junit_output =
        directory.run_shell("linkmeter import named.txt -o a.json --format junit").standard_output;
    EXPECT_THAT(junit_output, HasSubstr(R"(name="gpu0"/>)"));
    EXPECT_THAT(junit_output, testing::Not(HasSubstr("timestamp")));
    EXPECT_THAT(
        directory.run_shell("linkmeter import unnamed.txt --format junit").standard_output,
        HasSubstr(R"(name="gpu0"><skipped message="no expected GPU bandwidth is available)"));
    EXPECT_THAT(directory.run_shell("linkmeter advise a.json").standard_output,
                HasSubstr("Based on the run in a.json."));
}

TEST(SavedRun, RejectsResultsWithUnknownComponents) {
    const Sandbox directory;
    const auto save_and_load_run = [&](const linkmeter::Run& run) {
        directory.write_file("run.json", to_json(run));
        return load_run(directory.get_path() / "run.json");
    };
    auto fan_in_run =
        import_text(make_nvbandwidth_node_output({}, 2, 54, 390) +
                    make_nvbandwidth_test("all_to_one_write_ce", 1, 2, encode_cell_position));
    ASSERT_THAT(format_imported_values(fan_in_run), HasSubstr("peers>gpu0"));
    fan_in_run.machine.numa_nodes.clear();
    EXPECT_NO_THROW(save_and_load_run(fan_in_run));

    auto run = measure_simulated_node("gh200");
    run.results.push_back({.probe = ProbeId::network,
                           .source = ComponentId::make_host("n1"),
                           .destination = ComponentId::make_host("gpu9"),
                           .status = Status::failed});
    EXPECT_NO_THROW(save_and_load_run(run));
    for (const auto field : {&Result::source, &Result::destination, &Result::executor}) {
        auto edited_run = run;
        edited_run.results.at(1).*field = "GPU0";
        EXPECT_THAT([&] { save_and_load_run(edited_run); },
                    throws_input_error("run.json: results[1] refers to 'GPU0'"));
    }
    run.machine.numa_nodes.clear();
    EXPECT_THAT([&] { save_and_load_run(run); }, throws_input_error("refers to 'numa0'"));
    run.profile.clear();
    EXPECT_NO_THROW(save_and_load_run(run));
}

}  // namespace
}  // namespace linkmeter
