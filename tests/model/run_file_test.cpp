#include "model/run_file.hpp"

#include <gmock/gmock.h>

#include "util/errors.hpp"

namespace linkmeter {
namespace {

// A run file with only the fields that every run file has.
constexpr std::string_view minimal_run_json =
    R"({"schema": 1, "host": "node17", "started": "2027-01-02T03:00:00Z",
 "machine": {"packages": [{"cores": 56}], "numa_nodes": [{"id": "numa3", "kind": "dram"}],
  "gpus": [{"id": "gpu0", "pci": "0000:4e:00.0", "vendor": "nvidia", "numa": ["numa3"]}],
  "links": [{"a": "gpu0", "b": "gpu1", "kind": "nvlink", "peak": 150.0},
            {"a": "cpu0", "b": "gpu0", "kind": "pcie", "peak": null}]},
 "results": [{"probe": "host_device", "src": "numa3", "dst": "gpu0", "method": "copy_engine",
  "memory": "pinned", "pattern": "single", "metric": "copy", "bytes": 134217728,
  "status": "measured", "verified": true, "value": 55.3, "unit": "GB/s"}]})";

std::string replace_in_minimal_run(const std::string& original, const std::string& replacement) {
    return std::string(minimal_run_json)
        .replace(minimal_run_json.find(original), original.size(), replacement);
}

TEST(RunFile, MinimalFileRoundTrips) {
    const auto run = parse_run(minimal_run_json);
    EXPECT_EQ(run.machine.packages.at(0).core_count, 56);
    EXPECT_EQ(run.machine.links.at(0).peak_bandwidth, 150);
    EXPECT_EQ(run.machine.links.at(1).peak_bandwidth, std::nullopt);
    EXPECT_EQ(run.results.at(0).value, 55.3);
    EXPECT_EQ(parse_run(to_json(run)), run);
    EXPECT_THAT(to_json(run), testing::HasSubstr(R"("peak":null)"));
}

TEST(RunFile, AcceptsEditorChangesAndUnknownFields) {
    for (const auto& text : {std::string(minimal_run_json) + "\r\n\t ",
                             replace_in_minimal_run("134217728", "134217728.0"),
                             replace_in_minimal_run(R"("host")", R"("new": {"a": [1]}, "host")")}) {
        EXPECT_EQ(parse_run(text), parse_run(minimal_run_json));
    }
}

TEST(RunFile, UnmeasuredResultHasReasonAndNoValue) {
    auto run = parse_run(minimal_run_json);
    mark_unmeasured(run.results[0], Status::timed_out, {ReasonCode::stalled, "it hung"});
    const auto json = to_json(run);
    EXPECT_THAT(
        json,
        testing::HasSubstr(
            R"("status":"timed_out","reason":"it hung","reason_code":"stalled","verified":false,"unit")"));
    EXPECT_EQ(parse_run(json), run);
}

TEST(RunFile, UnknownNamesRoundTrip) {
    const auto run = parse_run(replace_in_minimal_run("host_device", "future_probe"));
    EXPECT_NE(run.results.at(0).probe, ProbeId::none);
    EXPECT_NE(run.results.at(0).probe, OpenEnum<ProbeId>::parse_name("another_probe"));
    EXPECT_THAT(to_json(run), testing::HasSubstr(R"("probe":"future_probe")"));
}

TEST(RunFile, NetworkEndpointNamedLikeGpuIsHost) {
    EXPECT_TRUE(parse_run(minimal_run_json).results.at(0).destination.is_gpu());
    const auto run = parse_run(replace_in_minimal_run("host_device", "network"));
    EXPECT_EQ(run.results.at(0).destination.get_kind(), ComponentKind::host);
}

// The messages are those of release 0.1.0.
TEST(RunFile, InfersReasonCodeOnlyIfAbsent) {
    const auto load_reason_code = [](Status status, const Reason& reason) {
        auto run = parse_run(minimal_run_json);
        mark_unmeasured(run.results[0], status, reason);
        return parse_run(to_json(run)).results[0].reason.code;
    };
    for (const auto& [status, message, expected] :
         {std::tuple(Status::failed, "wrong data arrived", ReasonCode::data_mismatch),
          {Status::failed, "gpu0 lost its way along a chain of loads from numa0",
           ReasonCode::data_mismatch},
          {Status::failed, "the worker crashed", ReasonCode::other},
          {Status::skipped, "the wrong launcher was used", ReasonCode::other},
          {Status::timed_out, "the worker made no progress for 10 s", ReasonCode::stalled},
          {Status::skipped, "the driver offers no peer access between these GPUs",
           ReasonCode::no_peer_access},
          {Status::skipped, "the tool gave no figure for this pair", ReasonCode::missing_in_import},
          {Status::skipped, "the tool gave no figure for this pair, so there was no peer access",
           ReasonCode::no_peer_access},
          {Status::skipped, "it read 12 GB/s once, and could not be measured again",
           ReasonCode::not_remeasured},
          {Status::skipped, "gpu1: under MIG this driver shows a process one slice",
           ReasonCode::hidden_by_mig}}) {
        EXPECT_EQ(load_reason_code(status, {.message = message}), expected) << message;
        EXPECT_EQ(load_reason_code(status, {ReasonCode::busy, message}), ReasonCode::busy)
            << message;
    }
}

TEST(RunFile, KeepsLargeCountsExactAndMergesCpuRanges) {
    EXPECT_EQ(
        parse_run(replace_in_minimal_run("134217728", "9007199254740993")).results.at(0).bytes,
        9'007'199'254'740'993U);
    const auto run =
        parse_run(replace_in_minimal_run(R"("cores")", R"("cpus": "5,1-3,2-4,0-1", "cores")"));
    EXPECT_EQ(to_string(run.machine.packages.at(0).cpus), "0-5");
}

TEST(RunFile, RejectsInputAboveLimits) {
    const auto expect_rejection = [](const linkmeter::Run& run, const char* expected_message) {
        EXPECT_THAT([&] { parse_run(to_json(run)); },
                    testing::ThrowsMessage<InputError>(testing::HasSubstr(expected_message)));
    };
    auto run = parse_run(minimal_run_json);
    run.machine.gpus.resize(256);
    EXPECT_EQ(parse_run(to_json(run)), run);
    run.machine.gpus.emplace_back();
    expect_rejection(run, "machine.gpus exceeds the limit of 256");
    run = parse_run(minimal_run_json);
    run.machine.links = {{.max_mode = {.lane_count = 65'537}}};
    expect_rejection(run, "lane count of 65537 exceeds the limit of 65536");
    run.machine.links.resize(4097);
    expect_rejection(run, "machine.links exceeds the limit of 4096");
    run = parse_run(minimal_run_json);
    run.machine.packages.at(0).cpus_by_core.assign(16, parse_cpu_set("0-65535"));
    expect_rejection(run, "core_threads[15] exceeds the limit of 1000000 listed CPUs");
}

TEST(RunFile, ErrorStatesCause) {
    for (const auto& [text, expected_message] :
         {std::pair(std::string(minimal_run_json.substr(0, 200)), "invalid JSON"),
          {"[]", "not a linkmeter run file"},
          {std::string(100'000, '[') + std::string(100'000, ']'), "nesting exceeds"},
          {std::string(100'000, '['), "nesting exceeds"},
          {"", "the file is empty"},
          {replace_in_minimal_run(R"("numa3", "kind")", R"("numa3" "kind")"), "at line 2, column"},
          {replace_in_minimal_run("55.3", "1e999"), "overflow"},
          {replace_in_minimal_run(R"("schema": 1)", R"("schema": 2)"), "unsupported schema 2"},
          {replace_in_minimal_run("55.3", R"("55.3")"), "results[0].value must be a number"},
          {replace_in_minimal_run("134217728", "-1"), "results[0].bytes"},
          {replace_in_minimal_run("measured", "passed"), "one of measured, skipped"},
          {replace_in_minimal_run("measured", "failed"), "is failed but has a value"},
          {replace_in_minimal_run(R"("id": "gpu0",)", ""),
           "machine.gpus[0] has no field \"id\""}}) {
        EXPECT_THAT([json = text] { parse_run(json); },
                    testing::ThrowsMessage<InputError>(testing::HasSubstr(expected_message)));
    }
}

}  // namespace
}  // namespace linkmeter
