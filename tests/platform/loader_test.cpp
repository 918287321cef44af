#include <gmock/gmock.h>

#include "backend/loader.hpp"
#include "tests/support/sandbox.hpp"

namespace linkmeter {
namespace {

TEST(Loader, RestrictsVisibleDevicesToSelectedOrdinals) {
    setenv("CUDA_VISIBLE_DEVICES", "6,GPU-ab,4", 1);
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    configure_runtime(Vendor::nvidia, {.queue_count = 7, .selected_ordinals = {{2, 1}}});
    EXPECT_STREQ(std::getenv("CUDA_VISIBLE_DEVICES"), "4,GPU-ab");
    EXPECT_STREQ(std::getenv("CUDA_DEVICE_MAX_CONNECTIONS"), "7");
    EXPECT_EQ(std::getenv("CUDA_LAUNCH_BLOCKING"), nullptr);
    configure_runtime(Vendor::nvidia,
                      {.selected_ordinals = {{1}}, .visible_devices = {"GPU-cd", "GPU-ef"}});
    EXPECT_STREQ(std::getenv("CUDA_VISIBLE_DEVICES"), "GPU-ef");
    unsetenv("CUDA_VISIBLE_DEVICES");
}

TEST(Loader, ReportsDynamicLoaderError) {
    const Sandbox directory;
    directory.write_file("liblinkmeter-cuda.so", "not a library");
    EXPECT_THAT([&] { load_backend(Vendor::nvidia, directory.get_path()); },
                testing::ThrowsMessage<std::runtime_error>(
                    testing::HasSubstr("liblinkmeter-cuda.so: file too short")));
}

TEST(Loader, TranslatesHipOrdinalsOnlyThroughRuntimeLevelList) {
    unsetenv("HIP_VISIBLE_DEVICES");
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("ROCR_VISIBLE_DEVICES", "4,5,6", 1);
    configure_runtime(
        Vendor::amd,
        {.queue_count = 7, .selected_ordinals = {{2, 1}}, .should_enable_xnack = true});
    EXPECT_STREQ(std::getenv("HIP_VISIBLE_DEVICES"), "2,1");
    EXPECT_STREQ(std::getenv("ROCR_VISIBLE_DEVICES"), "4,5,6");
    EXPECT_STREQ(std::getenv("GPU_MAX_HW_QUEUES"), "9");
    EXPECT_STREQ(std::getenv("HSA_XNACK"), "1");
    configure_runtime(Vendor::amd, {.selected_ordinals = std::vector{0}});
    EXPECT_STREQ(std::getenv("HIP_VISIBLE_DEVICES"), "2");
    for (const char* variable :
         {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_MAX_HW_QUEUES", "HSA_XNACK"}) {
        unsetenv(variable);
    }
}

TEST(RuntimeRegistry, MapsEachSupportedVendorToOneRuntime) {
    for (const auto& runtime : list_runtimes()) {
        EXPECT_EQ(find_runtime(runtime.vendor), &runtime);
        EXPECT_FALSE(runtime.visibility_variables.empty()) << runtime.name;
    }
    EXPECT_EQ(find_runtime(Vendor::intel), nullptr);
    EXPECT_THROW(get_runtime(Vendor::intel), std::invalid_argument);
}

TEST(RuntimeRegistry, ClassifiesOnlyNvidiaPartitionsAsMigInstances) {
    for (const auto vendor : {Vendor::nvidia, Vendor::amd, Vendor::intel}) {
        EXPECT_EQ(has_mig_instances({.vendor = vendor, .partitions = {GpuPartition{}}}),
                  vendor == Vendor::nvidia);
        EXPECT_FALSE(has_mig_instances({.vendor = vendor}));
    }
}

}  // namespace
}  // namespace linkmeter
