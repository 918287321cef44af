#include <gmock/gmock.h>

#include "platform/system_files.hpp"
#include "tests/support/sandbox.hpp"

namespace linkmeter {
namespace {

Gpu make_nvidia_gpu() {
    return {
        .id = "gpu0", .bus_id = "0000:4e:00.0", .vendor = Vendor::nvidia, .driver_name = "nvidia"};
}

TEST(SystemFiles, MissingDeviceFileIsAccessDenialOnlyInContainer) {
    const Sandbox root;
    const auto gpu = make_nvidia_gpu();
    root.write_file("proc/driver/nvidia/gpus/0000:4e:00.0/information",
                    "Model: X\nDevice Minor: \t 3\n");
    EXPECT_EQ(read_access_denial_reason(gpu, nullptr, root.get_path(), true),
              "/dev/nvidia3 is not available in this container");
    EXPECT_EQ(read_access_denial_reason(gpu, nullptr, root.get_path(), false), "");
    root.write_file("dev/nvidia3", "");
    EXPECT_EQ(read_access_denial_reason(gpu, nullptr, root.get_path(), true), "");
}

TEST(SystemFiles, ReadsCudaMigInstanceNamesFromDriverFiles) {
    const Sandbox root;
    const auto gpu = make_nvidia_gpu();
    const std::string information_path = "proc/driver/nvidia/gpus/0000:4e:00.0/information";
    root.write_file(information_path, "GPU UUID: \t GPU-????\nDevice Minor: \t 3\n");
    EXPECT_THAT(read_cuda_device_names(gpu, root.get_path()), testing::IsEmpty());
    root.write_file(information_path, "GPU UUID: \t GPU-ab12\nDevice Minor: \t 3\n");
    EXPECT_THAT(read_cuda_device_names(gpu, root.get_path()), testing::ElementsAre("GPU-ab12"));
    for (const std::string file : {"gi1/access", "gi13/access", "gi13/ci2/access"}) {
        root.write_file("proc/driver/nvidia/capabilities/gpu3/mig/" + file, "");
    }
    EXPECT_THAT(read_cuda_device_names(gpu, root.get_path()),
                testing::ElementsAre("MIG-GPU-ab12/13/2"));
    GpuDescription gpu_description{.error_message = "could not count the MIG instances"};
    EXPECT_EQ(read_access_denial_reason(gpu, &gpu_description, root.get_path(), false), "");
    gpu_description.is_mig_without_instances = true;
    EXPECT_EQ(read_access_denial_reason(gpu, &gpu_description, root.get_path(), false),
              "no MIG instance of this GPU is allocated to the job");
}

TEST(SystemFiles, FindsOnlyLiveWorkersWithPendingSigkill) {
    const Sandbox root;
    const auto add_process = [&](const std::string& pid, const char* process_name,
                                 const std::string& state, const std::string& pending_signals) {
        root.write_file("proc/" + pid + "/comm", process_name);
        root.write_file("proc/" + pid + "/status",
                        "State:\t" + state + "\nThreads:\t1\nShdPnd:\t" + pending_signals + "\n");
    };
    add_process("10", "linkmeter-work\n", "D (disk sleep)", "0000000000000100");
    add_process("11", "linkmeter-work\n", "R (running)", "0000000000000000");
    add_process("12", "linkmeter-work\n", "Z (zombie)", "0000000000000100");
    add_process("13", "python\n", "D (disk sleep)", "0000000000000100");
    EXPECT_THAT(find_workers_with_pending_sigkill(root.get_path()), testing::ElementsAre(10));
}

}  // namespace
}  // namespace linkmeter
