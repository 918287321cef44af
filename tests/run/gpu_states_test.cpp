#include "run/gpu_states.hpp"
#include "model/gpu_description.hpp"

#include <gmock/gmock.h>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;

Machine make_three_gpu_machine() {
    Machine machine;
    for (unsigned gpu_index = 0; gpu_index < 3; ++gpu_index) {
        machine.gpus.push_back({.id = "gpu" + std::to_string(gpu_index),
                                .bus_id = format_bus_id(0, 0x4e + gpu_index, 0, 0),
                                .vendor = Vendor::nvidia,
                                .driver_name = "nvidia",
                                .uuid = "GPU-abcd" + std::to_string(gpu_index) + "123-0000"});
    }
    return machine;
}

std::string format_gpu_states(const Machine& machine) {
    std::vector<std::string> states(machine.gpus.size());
    std::ranges::transform(machine.gpus, states.begin(),
                           [](const Gpu& gpu) { return get_name(gpu.state); });
    return join_strings(states, " ");
}

/// Returns the GPU states if the runtime lists `listed_gpu_indices` and CUDA_VISIBLE_DEVICES is
/// `visible_devices`.
std::string compute_gpu_states(const std::vector<int>& listed_gpu_indices,
                               const char* visible_devices, const std::string& error = "") {
    auto machine = make_three_gpu_machine();
    RuntimeStatus runtime{.vendor = Vendor::nvidia};
    if (!error.empty()) {
        runtime.error = {ReasonCode::other, error};
    }
    for (const int gpu_index : listed_gpu_indices) {
        runtime.devices.push_back({.bus_id = machine.gpus[gpu_index].bus_id});
    }
    if (visible_devices != nullptr) {
        runtime.job_device_list = {"the list", split_string(visible_devices, ",")};
    }
    assign_gpu_states(machine, runtime, [](const Gpu&) { return ""; });
    return format_gpu_states(machine);
}

TEST(GpuStates, DeviceListExplainsOnlyExcludedGpus) {
    EXPECT_EQ(compute_gpu_states({0, 1}, nullptr), "measurable measurable broken");
    EXPECT_EQ(compute_gpu_states({1}, "1"), "not_granted measurable not_granted");
    EXPECT_EQ(compute_gpu_states({0, 1}, "0,1,2"), "measurable measurable broken");
    EXPECT_EQ(compute_gpu_states({0}, "GPU-abcd0,GPU-abcd2"), "measurable not_granted broken");
    for (const auto* empty_list : {"", "-1", "NoDevFiles", "7"}) {
        EXPECT_EQ(compute_gpu_states({}, empty_list), "not_granted not_granted not_granted")
            << empty_list;
    }
}

TEST(GpuStates, DeviceListDoesNotMaskDriverFailure) {
    EXPECT_EQ(compute_gpu_states({}, "1", "too old"), "broken broken broken");
    EXPECT_EQ(compute_gpu_states({}, "1"), "broken broken broken");
    EXPECT_EQ(compute_gpu_states({}, "", "too old"), "not_granted not_granted not_granted");
}

TEST(GpuStates, AddsGpuListedOnlyByRuntime) {
    Machine machine;
    assign_gpu_states(machine, {Vendor::nvidia, {{.bus_id = "0000:01:00.0", .name = "T4"}}},
                      [](const Gpu&) { return ""; });
    EXPECT_EQ(format_gpu_states(machine), "measurable");
}

TEST(GpuStates, SelectsGpusByIdBusIdOrUuid) {
    for (const auto* selector :
         {"gpu1", "1", "0000:4f:00.0", "00000000:4F:00.0", "4f:00", "GPU-ABCD1", "abcd1123-0000"}) {
        auto machine = make_three_gpu_machine();
        select_gpus(machine, {selector});
        EXPECT_EQ(format_gpu_states(machine), "ignored present ignored") << selector;
    }
    auto machine = make_three_gpu_machine();
    EXPECT_THAT([&] { select_gpus(machine, {"GPU-abcd"}); },
                testing::ThrowsMessage<InputError>(HasSubstr("gpu0 and gpu1")));
}

}  // namespace
}  // namespace linkmeter
