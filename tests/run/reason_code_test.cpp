#include <gmock/gmock.h>

#include <set>

#include "run/supervisor.hpp"
#include "tests/sim/sim_platform.hpp"

namespace linkmeter {
namespace {

Run run_host_device_probe(const std::string& node_name, const std::vector<std::string>& faults,
                          const std::vector<std::string>& gpu_selectors) {
    sim::SimPlatform platform(sim::make_node(node_name, faults));
    const InterruptMonitor interrupts;
    return supervise_job(
        platform,
        {.request = Request{Profile::quick, {"host_device"}}, .gpu_selectors = gpu_selectors},
        {.stall_seconds = 1}, interrupts);
}

TEST(ReasonCodes, WorkerMessagePreservesCodeAndMultilineText) {
    const Reason reason{ReasonCode::data_mismatch, "line 1\nline 2"};
    const auto message = decode_message(
        encode_message({WorkerMessage::Kind::gpu_failure, "gpu0", encode_reason(reason)}));
    EXPECT_EQ(message.subject, "gpu0");
    EXPECT_EQ(decode_reason(message.text), reason);
}

TEST(ReasonCodes, EachFaultGivesItsCodeToResultsOfAffectedGpu) {
    for (const auto& [fault, expected_code] : {std::pair("corrupt:gpu0", ReasonCode::data_mismatch),
                                               {"hang:gpu0", ReasonCode::stalled},
                                               {"crash:gpu0", ReasonCode::worker_crashed},
                                               {"busy:gpu0", ReasonCode::busy},
                                               {"stuck-worker", ReasonCode::stuck_worker},
                                               {"no-context:gpu0", ReasonCode::other}}) {
        std::set<std::string> codes;
        for (const auto& result : run_host_device_probe("gh200", {fault}, {}).results) {
            if (result.status != Status::measured) {
                codes.insert(get_name(result.reason.code));
            }
        }
        EXPECT_THAT(codes, testing::Contains(get_name(expected_code))) << fault;
        EXPECT_FALSE(codes.contains("")) << fault;
    }
}

TEST(ReasonCodes, DistinguishUnallocatedGpusFromUnselectedGpus) {
    const auto all_gpus = run_host_device_probe("half-granted", {}, {}).machine.gpus;
    EXPECT_EQ(all_gpus.at(0).reason.code, ReasonCode::not_allocated);
    const auto selected_gpus = run_host_device_probe("half-granted", {}, {"gpu4"}).machine.gpus;
    EXPECT_EQ(selected_gpus.at(4).reason, Reason{});
    EXPECT_EQ(selected_gpus.at(5).reason.code, ReasonCode::not_selected);
}

}  // namespace
}  // namespace linkmeter
