#include "import/importer.hpp"
#include "model/run_file.hpp"
#include "tests/support/import_fixtures.hpp"
#include "tests/support/text_edits.hpp"

namespace linkmeter {
namespace {

TEST(ImporterTable, EveryEntryIsComplete) {
    ASSERT_FALSE(get_importers().empty());
    for (const auto& importer : get_importers()) {
        EXPECT_EQ(std::ranges::count(get_importers(), importer.name, &Importer::name), 1);
        EXPECT_FALSE(importer.supported_formats.empty()) << importer.name;
        EXPECT_TRUE(importer.can_parse_segment != nullptr && importer.parse_output != nullptr)
            << importer.name;
    }
}

TEST(Import, DispatchesEachSegmentToItsImporter) {
    const auto text = make_nvbandwidth_test("host_to_device_memcpy_ce", 1, 1, encode_cell_position);
    const auto json = make_comm_scope_json({{"ZeroCopy_HostToGPU/0/0/log2(N):30", 9}});
    const auto known_segments = text + json + "\n" + text;
    const auto outputs = parse_imported_outputs(known_segments + R"({"other": 1})", "mixed.txt");
    ASSERT_EQ(outputs.size(), 4U);
    EXPECT_EQ(outputs[0].tool, "nvbandwidth");
    EXPECT_EQ(outputs[1].tool, "Comm|Scope");
    EXPECT_EQ(outputs[2].tool, "nvbandwidth");
    const auto line_number = std::ranges::count(known_segments, '\n') + 1;
    EXPECT_THAT(outputs[3].omitted_cases,
                testing::ElementsAre(testing::StartsWith(fmt::format("line {}:", line_number))));
}

TEST(Import, RejectsInvalidInputWithReason) {
    std::string oversized_output;
    for (int i = 0; i < 30; ++i) {
        oversized_output +=
            make_nvbandwidth_test("device_to_device_memcpy_read_ce", 64, 64, encode_cell_position);
    }
    for (const auto& [text, expected_text] : std::vector<std::pair<std::string, std::string>>{
             {" \n", "pasted.txt: the file is empty"},
             {"Dear support,\n 0 25.00\n",
              "supported formats: nvbandwidth (text or JSON), Comm|Scope (JSON)"},
             {to_json(import_text(make_terminal_session())), "already a linkmeter run file"},
             {"Comm_cudaMemcpyAsync_GPUToHost/0/0/log2(N):8  9 ns", "--benchmark_format=json"},
             {R"({"benchmarks": 7})", "must be a JSON array"},
             {R"({"benchmarks": )" + std::string(10'000, '['), "limit of 32 levels"},
             {make_comm_scope_json({}), "no test or benchmark"},
             {make_nvbandwidth_test("device_local_copy", 1, 65, encode_cell_position),
              "limit of 64 GPUs"},
             {oversized_output, "limit of 100000 results"}}) {
        EXPECT_THAT([input = text] { import_text(input); }, throws_input_error(expected_text));
    }
}

TEST(Import, TruncatesNotesSoRunFileStaysReadable) {
    auto text = make_terminal_session();
    for (int i = 0; i < 10'001; ++i) {
        text += fmt::format("Running new_test_{}.\n", i);
    }
    EXPECT_EQ(parse_run(to_json(import_text(text))).notes.back(), "and 9004 more");
}

TEST(Import, GroupsResultsByHost) {
    const auto summarize_runs = [](const std::vector<std::string>& texts,
                                   const ImportOptions& options = {}) {
        std::vector<ImportedOutput> outputs;
        for (const auto& text : texts) {
            std::ranges::move(parse_imported_outputs(text, std::to_string(outputs.size())),
                              std::back_inserter(outputs));
        }
        std::vector<std::string> summary;
        for (const auto& run : import_runs(outputs, options)) {
            summary.push_back(fmt::format("{} {}", run.host_name, run.results.size()));
        }
        return join_strings(summary, ", ");
    };
    EXPECT_EQ(
        summarize_runs({prefix_lines("n1: ", make_nvbandwidth_test("host_to_device_memcpy_ce", 1, 1,
                                                                   encode_cell_position, "->")),
                        prefix_lines("n2: ", make_nvbandwidth_test("device_to_host_memcpy_ce", 1, 1,
                                                                   encode_cell_position, "<-"))}),
        "n1 1, n2 1");
    const auto device_to_host_output =
        make_nvbandwidth_test("device_to_host_memcpy_ce", 1, 2, encode_cell_position);
    EXPECT_EQ(summarize_runs({make_terminal_session(), device_to_host_output}), "node7 7");
    EXPECT_EQ(summarize_runs({make_terminal_session("a") + make_terminal_session("b"),
                              make_terminal_session("a")}),
              "a 10, b 5");
    EXPECT_EQ(summarize_runs(
                  {make_terminal_session("a") + make_terminal_session("b").substr(
                                                    make_terminal_session().find("CUDA Runtime"))}),
              "a 5, b 5");
    EXPECT_EQ(summarize_runs({prefix_lines("a: ", device_to_host_output) +
                              prefix_lines("b: ", device_to_host_output)}),
              "a 2, b 2");
    EXPECT_THAT([&] { summarize_runs({device_to_host_output, device_to_host_output}); },
                throws_input_error("--host"));
    EXPECT_EQ(summarize_runs({device_to_host_output, device_to_host_output}, {.host = "c"}), "c 4");
    EXPECT_THAT(
        [&] {
            summarize_runs(
                {make_terminal_session("a"), make_terminal_session("b"), device_to_host_output});
        },
        throws_input_error("has no host name"));
}

}  // namespace
}  // namespace linkmeter
