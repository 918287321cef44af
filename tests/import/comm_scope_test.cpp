#include "tests/support/import_fixtures.hpp"
#include "tests/support/text_edits.hpp"

namespace linkmeter {
namespace {

TEST(CommScope, ArgumentOrderAndByteCountDependOnFamily) {
    for (const auto& [family, expected_values, first_description] :
         std::vector<std::array<std::string, 3>>{
             {"cudaMemcpyAsync_PinnedToGPU/8/1", "numa8>gpu1 40",
              "host_device numa8 -> gpu1 copy_engine pinned copy 256 MiB"},
             {"hipMemcpyAsync_GPUToPageable_flush/8/1", "gpu1>numa8 40",
              "host_device gpu1 -> numa8 copy_engine pageable flushed copy 256 MiB"},
             {"cudaMemcpyAsync_Duplex_Pinned/0/1", "gpu1>numa0 20, numa0>gpu1 20",
              "host_device numa0 -> gpu1 copy_engine pinned duplex copy 256 MiB"},
             {"cudaMemcpyAsync_GPUToGPU/8/0/1", "gpu0>gpu1 40",
              "peer gpu0 -> gpu1 copy_engine staged copy 256 MiB"},
             {"ZeroCopy_GPUToGPU_Read/2/1", "gpu2>gpu1 40",
              "peer gpu2 -> gpu1 kernel device pull copy 256 MiB"},
             {"hipMemcpyAsync_GPUToGPU/2/1", "gpu2>gpu1 40",
              "peer gpu2 -> gpu1 copy_engine device push copy 256 MiB"},
             {"hipMemcpyAsync_GPUToGPU/1/1", "gpu1>gpu1 80",
              "gpu gpu1 copy_engine device copy 512 MiB"},
             {"implicit_mapped_GPUWrGPU/1/1", "gpu1>gpu1 40",
              "gpu gpu1 kernel device write 256 MiB"},
             {"UM_Demand_GPUToHostMt/8/1/4", "gpu1>numa8 40",
              "unified_memory gpu1 -> numa8 demand managed copy 256 MiB"},
             {"hipManaged_GPUToHostMt/1/8/4", "gpu1>numa8 40",
              "unified_memory gpu1 -> numa8 demand managed copy 256 MiB"}}) {
        const auto run =
            import_text(make_comm_scope_json({{family + "/log2(N):28/manual_time", 40}}));
        EXPECT_EQ(format_imported_values(run), expected_values) << family;
        EXPECT_EQ(describe_case(run.results.at(0)), first_description);
        EXPECT_EQ(run.start_time, "2026-03-02T02:30:00Z");
    }
}

TEST(CommScope, UsesMedianOfRepetitionsAndIgnoresDeviations) {
    const std::string name = "cudaMemcpyAsync_PinnedToGPU/0/0/log2(N):28/manual_time";
    EXPECT_EQ(format_imported_values(import_text(make_comm_scope_json({{name, 10},
                                                                       {name, 21},
                                                                       {name, 20},
                                                                       {name + "_mean", 17},
                                                                       {name + "_stddev", 6},
                                                                       {name + "_cv", 0.3}}))),
              "numa0>gpu0 20");
    const auto run = import_text(make_comm_scope_json({{name + "_stddev", 6},
                                                       {name + "_mean", 17},
                                                       {"cudart_kernel/0/0", 1},
                                                       {"cudart_kernel/0/1", 1},
                                                       {"UM_Prefetch_HostToGPU/0/log2(N):28", 1}}));
    EXPECT_EQ(format_imported_values(run), "numa0>gpu0 17");
    EXPECT_THAT(run, has_note("Comm_cudart_kernel: unsupported benchmark family (2 cases)"));
    EXPECT_THAT(run, has_note("Comm_UM_Prefetch_HostToGPU: cannot parse the devices"));
}

TEST(CommScope, AllocationErrorIsSkipAndOtherErrorsAreFailures) {
    const auto get_status = [](const std::string& message) {
        return import_text(
                   replace_all(
                       make_comm_scope_json({{"cudaMemcpyAsync_WCToGPU/0/0/log2(N):33", 0}}),
                       R"("src_id": NaN)",
                       R"("error_occurred": true, "error_message": ")" + message + '"'))
            .results.at(0)
            .status;
    };
    EXPECT_EQ(get_status("failed to perform cudaMalloc"), Status::skipped);
    EXPECT_EQ(get_status("failed to perform memcpy"), Status::failed);
}

}  // namespace
}  // namespace linkmeter
