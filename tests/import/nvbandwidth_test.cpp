#include "model/run_file.hpp"
#include "tests/support/import_fixtures.hpp"
#include "tests/support/text_edits.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;

TEST(Nvbandwidth, DirectionFollowsTestNameNotCaption) {
    struct ExpectedImport {
        std::string name;
        int row_count;
        std::string values;
        std::string first_description;
        std::string executor;
    };
    for (const auto& test : std::vector<ExpectedImport>{
             {"host_to_device_memcpy_ce", 1, "host>gpu0 100, host>gpu1 101",
              "host_device host -> gpu0 copy_engine pinned copy 512 MiB", "gpu0"},
             {"device_to_host_bidirectional_memcpy_sm", 1, "gpu0>host 100, gpu1>host 101",
              "host_device gpu0 -> host kernel pinned duplex copy 512 MiB", "gpu0"},
             {"all_to_host_memcpy_ce", 1, "gpu0>host 100, gpu1>host 101",
              "affinity gpu0 -> host copy_engine pinned all_gpus near copy 512 MiB", "gpu0"},
             {"host_device_latency_sm", 1, "host>gpu0 100, host>gpu1 101",
              "host_device host -> gpu0 kernel pinned memory_latency 2 MiB", "gpu0"},
             {"device_to_device_memcpy_read_ce", 2, "gpu0>gpu1 110, gpu1>gpu0 101",
              "peer gpu1 -> gpu0 copy_engine device pull copy 512 MiB", "gpu0"},
             {"device_to_device_memcpy_write_sm", 2, "gpu0>gpu1 101, gpu1>gpu0 110",
              "peer gpu0 -> gpu1 kernel device push copy 512 MiB", "gpu0"},
             {"device_to_device_memcpy_write_tma", 2, "gpu0>gpu1 101, gpu1>gpu0 110",
              "peer gpu0 -> gpu1 tma device push copy 512 MiB", "gpu0"},
             {"device_to_device_latency_sm", 2, "gpu0>gpu1 110, gpu1>gpu0 101",
              "peer gpu1 -> gpu0 kernel device memory_latency 2 MiB", "gpu0"},
             {"all_to_one_write_ce", 1, "peers>gpu0 100, peers>gpu1 101",
              "peer peers -> gpu0 copy_engine device fan_in push copy 512 MiB", "peers"},
             {"all_to_one_read_ce", 1, "gpu0>peers 100, gpu1>peers 101",
              "peer gpu0 -> peers copy_engine device fan_out pull copy 512 MiB", "peers"},
             {"one_to_all_read_sm", 1, "peers>gpu0 100, peers>gpu1 101",
              "peer peers -> gpu0 kernel device fan_in pull copy 512 MiB", "gpu0"},
             {"device_local_copy", 1, "gpu0>gpu0 200, gpu1>gpu1 202",
              "gpu gpu0 copy_engine device copy 1 GiB", "gpu0"},
             {"device_local_read_sm", 1, "gpu0>gpu0 100, gpu1>gpu1 101",
              "gpu gpu0 kernel device read 512 MiB", "gpu0"}}) {
        const auto run =
            import_text(make_nvbandwidth_test(test.name, test.row_count, 2, encode_cell_position));
        EXPECT_EQ(format_imported_values(run), test.values) << test.name;
        EXPECT_EQ(describe_case(run.results.at(0)), test.first_description);
        EXPECT_EQ(run.results.at(0).executor, test.executor) << test.name;
        EXPECT_FALSE(run.results.at(0).is_verified);
    }
}

TEST(Nvbandwidth, ParsesDuplexP2pTestsOfEachVersion) {
    const std::string name = "device_to_device_bidirectional_memcpy_write_sm";
    const auto make_named_matrix = [&](const std::string& matrix_name,
                                       const CellGenerator& get_cell) {
        return make_nvbandwidth_matrix(
            name + "_" + to_lower_case(matrix_name),
            "memcpy SM GPU(row) <-> GPU(column) " + matrix_name + " bandwidth (GB/s)", 2, 2,
            get_cell);
    };
    const auto make_constant_cells = [](double value) { return [=](int, int) { return value; }; };
    const auto running_line = "Running " + name + ".\n";
    EXPECT_EQ(format_imported_values(
                  import_text(make_nvbandwidth_header("v0.4", {}) +
                              make_nvbandwidth_test(name, 2, 2, encode_cell_position, "<-"))),
              "gpu0>gpu1 101, gpu1>gpu0 110");
    for (const auto& header : {make_nvbandwidth_header("v0.5", {}), std::string()}) {
        EXPECT_EQ(format_imported_values(import_text(
                      header + make_nvbandwidth_test(name, 2, 2, encode_cell_position, "<->"))),
                  "gpu0>gpu1 50.5, gpu1>gpu0 55");
    }
    EXPECT_EQ(format_imported_values(
                  import_text(running_line + make_named_matrix("Write1", encode_cell_position) +
                              make_named_matrix("Write2", make_constant_cells(7)) +
                              make_named_matrix("Total", make_constant_cells(9)))),
              "gpu0>gpu1 110, gpu1>gpu0 101");
    EXPECT_EQ(format_imported_values(
                  import_text(running_line + make_named_matrix("Write1", make_constant_cells(5)) +
                              make_named_matrix("Write2", make_constant_cells(7)))),
              "gpu0>gpu1 7, gpu1>gpu0 5");
    EXPECT_EQ(
        format_imported_values(import_text(make_named_matrix("Total", make_constant_cells(9)))),
        "gpu0>gpu1 4.5, gpu1>gpu0 4.5");
    EXPECT_EQ(format_imported_values(import_text(
                  make_nvbandwidth_json(R"({"name": ")" + name + R"(", "status": "Passed",
        "bandwidth_matrix": [["N/A", "101"], ["110", "N/A"], ["N/A", "7"], ["7", "N/A"],
                             ["N/A", "108"], ["117", "N/A"]]})"))),
              "gpu0>gpu1 110, gpu1>gpu0 101");
}

TEST(Nvbandwidth, RecordsProvenance) {
    const auto run = import_text(make_terminal_session());
    EXPECT_EQ(run.host_name, "node7");
    EXPECT_EQ(run.profile, "imported");
    EXPECT_THAT(run, has_note("Imported from nvbandwidth (pasted.txt)"));
    EXPECT_EQ(run.versions, (std::map<std::string, std::string>{{"nvbandwidth", "v0.8"},
                                                                {"nvidia_driver", "570.86.15"},
                                                                {"nvidia_runtime", "CUDA 12.8"}}));
    EXPECT_EQ(run.machine.gpus.at(1).bus_id, "0000:ca:00.0");
    EXPECT_EQ(run.machine.gpus.at(1).name, "NVIDIA L40S");
    EXPECT_EQ(parse_run(to_json(run)), run);
    EXPECT_EQ(import_text(make_terminal_session("")).host_name, "pasted");
}

TEST(Nvbandwidth, IgnoresPasteArtifacts) {
    const auto text = make_terminal_session();
    const auto expected = import_text(text);
    for (const auto& pasted_text : {
             prefix_lines("> ", text),
             prefix_lines(">> >\t", text),
             prefix_lines("      ", text),
             prefix_lines("# ", text),
             prefix_lines("INFO: ", text),
             prefix_lines("0: ", text),
             prefix_lines("[2026-03-01 10:00:07] INFO ", text),
             prefix_lines("1772359207.25 ", text),
             prefix_lines("\x1B[0;32m", replace_all(text, "25.50", "\x1B[1m25.50\x1B(B\x1B[m")),
             replace_all(text, "\n", "\r\n"),
             replace_all(text, "\n", "\r"),
             replace_all(text, "\n", "  \n\n"),
             replace_all(text, "\n\n", "\n"),
             replace_all(replace_all(text, " ", "\u00A0"), ">", "&gt;"),
             replace_all(text, "     ", "\t"),
             replace_all(text, "_", "\\_"),
             replace_all(text, "26.50", "**26.50**  <-- is this right for 1 of 2?"),
             replace_all(replace_all(text, "         1\n", "\n1\n"), "     26.50", "\n26.50"),
             text + "$ ./bandwidthTest\n Device 0: NVIDIA GeForce RTX 3090\n",
             replace_all(text, "SUM ", "&&&& PERF "),
             replace_all(text, "_ce.\n", "_ce.\n\tSample 0: Host -> Device 0: 9.99 GB/s\n"),
             "Hi, is 25.5 good?\n```\n\x1B]0;me@node7\a$ ./nvbandwidth\n" + text +
                 "$ \n```\n1 2.5\n",
         }) {
        EXPECT_TRUE(import_text(pasted_text) == expected) << pasted_text;
    }
}

TEST(Nvbandwidth, IgnoresTextAfterCaption) {
    const auto text =
        make_nvbandwidth_test("device_to_device_memcpy_read_ce", 2, 2, encode_cell_position);
    EXPECT_EQ(format_imported_values(
                  import_text(replace_all(text, "(GB/s)", "(GB/s) see ticket 29 please"))),
              format_imported_values(import_text(text)));
}

TEST(Nvbandwidth, AcceptsDecimalCommasAndThousandsSeparators) {
    const auto text = make_nvbandwidth_test(
        "device_local_read_sm", 1, 2,
        [](int, int column_index) { return column_index == 0 ? 994.5 : 2094.08; });
    const auto decimal_comma_text =
        replace_all(replace_all(replace_all(text, ".50", ",50"), ".08", ",08"), ".58", ",58");
    for (const auto& pasted_text :
         {decimal_comma_text, replace_all(decimal_comma_text, ",50", ",5"),
          replace_all(decimal_comma_text, "2094", "2.094"), replace_all(text, "2094", "2,094")}) {
        EXPECT_TRUE(import_text(pasted_text) == import_text(text)) << pasted_text;
    }
    EXPECT_THAT(import_text(replace_all(decimal_comma_text, "994,", "94,")),
                has_note("do not add up"));
    const auto import_json_cell = [](const std::string& cell) {
        return import_text(make_nvbandwidth_json(
            R"({"name": "device_local_read_sm", "bandwidth_matrix": [[")" + cell + R"(", "1"]]})"));
    };
    EXPECT_EQ(import_json_cell("55,5027"), import_json_cell("55.5027"));
    for (const std::string ambiguous_value : {"2,094", "55,", "1,2,3", "0,55.10"}) {
        EXPECT_THAT([&] { import_json_cell(ambiguous_value); },
                    throws_input_error("'" + ambiguous_value + "' is not a number"));
    }
}

TEST(Nvbandwidth, JsonAndTextYieldSameRun) {
    const auto json = make_nvbandwidth_json(R"(
        {"name": "host_to_device_memcpy_ce", "bandwidth_matrix": [["25.5", "26.5"]]},
        {"name": "device_to_device_memcpy_write_ce", "bandwidth_matrix": [["N/A", "101"], ["110", "N/A"]]})");
    const auto expected = import_text(replace_all(make_terminal_session(), "Waived: \n", ""));
    EXPECT_EQ(import_text(json), expected);
    EXPECT_EQ(import_text(prefix_lines("> ", "$ ./nvbandwidth -j\n" + json + "NOTE: more")),
              expected);
    EXPECT_THAT([&] { import_text(json.substr(0, json.size() - 20)); },
                throws_input_error("truncated"));
    EXPECT_THAT([&] { import_text(replace_all(json, "]]},", "]]}")); },
                throws_input_error("invalid JSON"));
}

TEST(Nvbandwidth, ImportsTruncatedOutputAndListsMissingRows) {
    const auto complete_output =
        make_nvbandwidth_test("device_to_device_memcpy_write_ce", 3, 3, encode_cell_position, "<-");
    const auto truncated_run =
        import_text(complete_output.substr(0, complete_output.find("112.00") + 2));
    EXPECT_EQ(format_imported_values(truncated_run), "gpu0>gpu1 101, gpu0>gpu2 102");
    EXPECT_THAT(truncated_run, has_note("row 1 does not have one value per column"));
    EXPECT_THAT(truncated_run, has_note("2 of 3 rows are missing"));
    EXPECT_EQ(
        format_imported_values(import_text(complete_output.substr(complete_output.find("\n 2")))),
        "gpu2>gpu0 120, gpu2>gpu1 121");

    const auto matrix_only =
        complete_output.substr(complete_output.find("memcpy CE"),
                               complete_output.find("SUM") - complete_output.find("memcpy CE"));
    EXPECT_EQ(format_imported_values(import_text(matrix_only)),
              format_imported_values(import_text(complete_output)));
    EXPECT_THAT(import_text(matrix_only), has_note("based on its caption"));
    EXPECT_THAT([&] { import_text(replace_all(matrix_only, "<-", "<->")); },
                throws_input_error("cannot identify the test"));
    EXPECT_THAT(import_text(replace_all(complete_output, "112.00", "12.00")),
                has_note("do not add up"));
}

TEST(Nvbandwidth, ListsUnsupportedTests) {
    const auto run = import_text(
        make_nvbandwidth_header("v0.7", {}) +
        make_nvbandwidth_test("host_to_device_memcpy_ce", 1, 2, encode_cell_position) +
        make_nvbandwidth_test("device_to_moon_memcpy_ce", 1, 2, encode_cell_position) +
        make_nvbandwidth_test("multinode_device_to_device_memcpy_read_ce", 4, 4,
                              encode_cell_position) +
        make_nvbandwidth_test("device_to_device_latency_sm", 2, 2, encode_cell_position) +
        make_nvbandwidth_test("device_to_host_memcpy_ce", 2, 2, encode_cell_position) +
        "ERROR: Testcase typo not found!\n" + "Running device_to_host_memcpy_sm.\n");
    EXPECT_EQ(format_imported_values(run), "host>gpu0 100, host>gpu1 101");
    for (const char* expected_text :
         {"device_to_moon_memcpy_ce: unsupported test", "multi-node tests", "measures host memory",
          "unexpected matrix dimensions", "typo not found",
          "device_to_host_memcpy_sm: the output has no values"}) {
        EXPECT_THAT(run, has_note(expected_text));
    }
}

TEST(Nvbandwidth, ErrorsAndZerosAreFailuresAndWaivedTestsAreSkips) {
    const auto get_first_outcome = [](const std::string& text) {
        const auto run = import_text(text);
        EXPECT_EQ(format_imported_values(run), "");
        return get_name(run.results.at(0).status) + ": " + run.results.at(0).reason.message;
    };
    EXPECT_THAT(get_first_outcome(
                    "Running device_local_copy.\nASSERT in expression h_errorFlag == 0 in f()\n"),
                HasSubstr("failed: nvbandwidth reported a data mismatch"));
    EXPECT_THAT(get_first_outcome(
                    make_nvbandwidth_json(R"({"name": "device_local_copy", "status": "Running"})",
                                          R"("error": "[CUDA_ERROR_ECC_UNCORRECTABLE]",)")),
                HasSubstr("failed: nvbandwidth failed: [CUDA_ERROR_ECC"));
    EXPECT_EQ(get_first_outcome(
                  make_nvbandwidth_test("device_local_copy", 1, 1, [](int, int) { return 0; })),
              "failed: nvbandwidth reported an invalid value: 0");
    EXPECT_EQ(get_first_outcome("Waiving all_to_one_read_ce.\n"),
              "skipped: nvbandwidth waived the test");
    EXPECT_THAT(get_first_outcome(
                    "Running device_to_device_memcpy_read_ce.\n 0 1\n0 0.00 0.00\n1 0.00 0.00\n"),
                HasSubstr("skipped"));
}

TEST(Nvbandwidth, BufferSizeComesFromOptionCommandLineOrDefault) {
    const auto test_output =
        make_nvbandwidth_test("host_to_device_memcpy_ce", 1, 1, encode_cell_position);
    const auto get_buffer_size = [&](const std::string& header,
                                     std::optional<std::size_t> bytes = {}) {
        return import_text(header + test_output, {.buffer_bytes = bytes}).results.at(0).bytes;
    };
    EXPECT_EQ(get_buffer_size(make_nvbandwidth_header("v0.6", {})), 64 * MiB);
    EXPECT_EQ(get_buffer_size(make_nvbandwidth_header("v0.10.0", {})), 512 * MiB);
    EXPECT_EQ(
        get_buffer_size("$ ./nvbandwidth -t 0 -b 1024\n" + make_nvbandwidth_header("v0.8", {})),
        GiB);
    EXPECT_EQ(get_buffer_size("# srun nvbandwidth --bufferSize=8\n"), 8 * MiB);
    EXPECT_EQ(get_buffer_size("$ ./nvbandwidth -b 8\n", 32 * MiB), 32 * MiB);
    EXPECT_EQ(
        get_buffer_size("NOTE: You have chosen a buffer size that is smaller than the default\n"),
        0U);
}

TEST(Nvbandwidth, CommandLineAppliesToFollowingJson) {
    const auto json = make_nvbandwidth_json(
        R"({"name": "host_to_device_memcpy_ce", "bandwidth_matrix": [["25.5", "26.5"]]})");
    const auto run = import_text("$ ./nvbandwidth -j -b 8\n" + json + json);
    ASSERT_EQ(run.results.size(), 4U);
    EXPECT_EQ(run.results.front().bytes, 8 * MiB);
    EXPECT_EQ(run.results.back().bytes, 512 * MiB);
}

TEST(Nvbandwidth, UnmeasuredResultsHaveReasonCodes) {
    const auto get_reason_code = [](const std::string& text) {
        return import_text(text).results.at(0).reason.code;
    };
    EXPECT_EQ(get_reason_code(
                  "Running device_local_copy.\nASSERT in expression h_errorFlag == 0 in f()\n"),
              ReasonCode::data_mismatch);
    EXPECT_EQ(get_reason_code("Running device_local_copy.\nERROR: out of order\n"),
              ReasonCode::other);
    EXPECT_EQ(get_reason_code("Waiving all_to_one_read_ce.\n"), ReasonCode::unsupported);
    const auto missing_pairs =
        make_nvbandwidth_test("device_to_device_memcpy_read_ce", 8, 8, [](int, int) { return -1; });
    EXPECT_EQ(get_reason_code(missing_pairs), ReasonCode::missing_in_import);
    const std::vector<std::string> nvswitch_gpus(8, "NVIDIA H200");
    EXPECT_EQ(get_reason_code(make_nvbandwidth_header("v0.8", nvswitch_gpus) + missing_pairs),
              ReasonCode::no_peer_access);
}

}  // namespace
}  // namespace linkmeter
