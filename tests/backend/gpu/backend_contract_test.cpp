// Contract tests for every back end. They run on a simulated node, and on the live node if it has a
// GPU.

#include <gmock/gmock.h>

#include <thread>

#include "measure/gate.hpp"
#include "measure/locality.hpp"
#include "measure/pointer_chain.hpp"
#include "tests/sim/sim_platform.hpp"
#include "tests/support/in_process_node.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;

constexpr std::size_t test_buffer_bytes = 8 * MiB;
constexpr DataPattern test_pattern{0x1234};
constexpr DataPattern background_pattern{0xABCDEF};

std::unique_ptr<Platform> make_test_platform(const std::string& node_kind) {
    return node_kind == "live" ? make_live_platform()
                               : std::make_unique<sim::SimPlatform>(sim::make_node("pcie-8"));
}

class BackendContract : public testing::TestWithParam<std::string> {
public:
    void SetUp() override {
        platform = make_test_platform(GetParam());
        node = std::make_unique<InProcessNode>(*platform, 1);
        if (node->machine.gpus.empty()) {
            GTEST_SKIP() << node->no_gpu_reason;
        }
        gpu = &node->context.get_gpu("gpu0");
        stream = &gpu->get_stream();
        cpu = node->cpu.get();
        const auto& numa_node_id = find_nearest_memory_node(node->machine, gpu->get_gpu()).id;
        host_source = node->context
                          .acquire_host_arena(numa_node_id, MemoryKind::pinned, BufferRole::source,
                                              test_buffer_bytes, *gpu)
                          .data;
        host_destination = node->context
                               .acquire_host_arena(numa_node_id, MemoryKind::pinned,
                                                   BufferRole::destination, test_buffer_bytes, *gpu)
                               .data;
        first_gpu_buffer = gpu->reserve_memory(2 * test_buffer_bytes);
        second_gpu_buffer = first_gpu_buffer + test_buffer_bytes;
        reset_buffers();
    }

    void reset_buffers() const {
        cpu->fill_block({host_source, test_buffer_bytes}, test_pattern, StoreMode::cached);
        cpu->fill_block({host_destination, test_buffer_bytes}, background_pattern,
                        StoreMode::cached);
        stream->fill_block({first_gpu_buffer, test_buffer_bytes}, background_pattern);
        stream->fill_block({second_gpu_buffer, test_buffer_bytes}, background_pattern);
        stream->synchronize();
    }

    [[nodiscard]] std::optional<std::uint64_t> verify_on_gpu(MemoryBlock block,
                                                             DataPattern pattern) const {
        stream->verify_block(block, pattern);
        return stream->take_kernel_result();
    }

    /// Copies H2D, D2D and D2H, then verifies the data on the CPU.
    void verify_round_trip(MemoryBlock shape,
                           const std::function<void(const CopyOperation&)>& enqueue_copy) const {
        reset_buffers();
        const auto make_block_at = [&](std::byte* address) {
            return MemoryBlock{address, shape.width, shape.row_count, shape.pitch};
        };
        enqueue_copy({make_block_at(first_gpu_buffer), host_source});
        enqueue_copy({make_block_at(second_gpu_buffer), first_gpu_buffer});
        enqueue_copy({make_block_at(host_destination), second_gpu_buffer});
        stream->synchronize();
        EXPECT_EQ(cpu->verify_block(make_block_at(host_destination), test_pattern), std::nullopt)
            << shape.width;
        EXPECT_EQ(verify_on_gpu(make_block_at(second_gpu_buffer), test_pattern), std::nullopt)
            << shape.width;
        const auto gap_offset = round_up(shape.width, 64);
        const MemoryBlock gap_block{host_destination + gap_offset, 64, shape.row_count,
                                    shape.pitch};
        EXPECT_EQ(cpu->verify_block(gap_block, background_pattern.advance_by(gap_offset)),
                  std::nullopt)
            << shape.width;
        EXPECT_NE(cpu->verify_block({host_destination, shape.width + 8}, test_pattern),
                  std::nullopt)
            << shape.width;
    }

    void verify_exact_copies(const std::function<void(const CopyOperation&)>& enqueue_copy) const {
        for (const std::size_t bytes : {1UL, 8UL, 17UL, 4096UL, 100'003UL, (4 * MiB) + 24}) {
            verify_round_trip({.width = bytes}, enqueue_copy);
        }
        verify_round_trip({.width = 8, .row_count = 500, .pitch = 8192}, enqueue_copy);
        verify_round_trip({.width = 100, .row_count = 33, .pitch = 256}, enqueue_copy);
    }

    std::unique_ptr<Platform> platform;
    std::unique_ptr<InProcessNode> node;
    GpuContext* gpu = nullptr;
    Stream* stream = nullptr;
    Cpu* cpu = nullptr;
    std::byte* host_source = nullptr;
    std::byte* host_destination = nullptr;
    std::byte* first_gpu_buffer = nullptr;
    std::byte* second_gpu_buffer = nullptr;
};

TEST_P(BackendContract, DescribesDevice) {
    const auto& device = node->devices.front();
    EXPECT_THAT(device.bus_id, testing::MatchesRegex("[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\\.0"));
    EXPECT_THAT(device.uuid, testing::MatchesRegex("[0-9a-f]{16,32}"));
    EXPECT_GT(device.spec.sm_count, 0);
    EXPECT_GT(device.spec.clock_mhz, 100);
    EXPECT_GT(device.spec.l2_bytes, 0U);
    EXPECT_LT(gpu->get_device().get_free_bytes(), device.spec.memory_bytes);
}

TEST_P(BackendContract, CopyEngineCopiesExactlyRequestedBytes) {
    verify_exact_copies([&](const CopyOperation& copy) { stream->copy_by_engine(copy); });
}

TEST_P(BackendContract, KernelCopiesExactlyRequestedBytes) {
    verify_exact_copies([&](const CopyOperation& copy) { stream->copy_by_kernel(copy, 1); });
}

TEST_P(BackendContract, KernelWithLimitedGridCopiesAllBytes) {
    verify_exact_copies([&](const CopyOperation& copy) { stream->copy_by_kernel(copy, 15); });
}

TEST_P(BackendContract, SingleKernelCopiesBidirectionally) {
    for (const std::size_t bytes : {5UL, 4096UL, MiB + 40}) {
        reset_buffers();
        const DataPattern other_pattern{77};
        stream->fill_block({second_gpu_buffer, test_buffer_bytes}, other_pattern);
        stream->copy_both_by_kernel({{first_gpu_buffer, bytes}, host_source},
                                    {{host_destination, bytes}, second_gpu_buffer});
        EXPECT_EQ(verify_on_gpu({first_gpu_buffer, bytes}, test_pattern), std::nullopt);
        EXPECT_EQ(cpu->verify_block({host_destination, bytes}, other_pattern), std::nullopt);
        EXPECT_NE(cpu->verify_block({host_destination, bytes + 8}, other_pattern), std::nullopt);
    }
}

TEST_P(BackendContract, GpuFillMatchesCpuPattern) {
    for (const auto block :
         {MemoryBlock{host_destination, MiB}, MemoryBlock{host_destination, 1001},
          MemoryBlock{host_destination, 24, 100, 128}}) {
        reset_buffers();
        stream->fill_block(block, test_pattern);
        stream->synchronize();
        EXPECT_EQ(cpu->verify_block(block, test_pattern), std::nullopt);
        EXPECT_NE(cpu->verify_block({host_destination, block.width + 8}, test_pattern),
                  std::nullopt);
    }
}

TEST_P(BackendContract, VerificationFindsFirstMismatchAtAnyOffset) {
    for (const std::size_t bytes : {test_buffer_bytes, test_buffer_bytes - 8}) {
        for (const std::size_t offset : {0UL, 64UL, 4160UL, 3 * MiB, test_buffer_bytes - 64}) {
            stream->fill_block({first_gpu_buffer, test_buffer_bytes}, test_pattern);
            stream->fill_block({first_gpu_buffer + offset, 8}, background_pattern);
            stream->fill_block({first_gpu_buffer + test_buffer_bytes - 64, 1}, background_pattern);
            EXPECT_EQ(verify_on_gpu({first_gpu_buffer, bytes}, test_pattern), offset);
        }
    }
    // The mismatch is in the second word of a vector, which is also the last word of the block.
    stream->fill_block({first_gpu_buffer, test_buffer_bytes}, background_pattern);
    stream->fill_block({first_gpu_buffer, test_buffer_bytes - 8}, test_pattern);
    EXPECT_EQ(verify_on_gpu({first_gpu_buffer, test_buffer_bytes}, test_pattern),
              test_buffer_bytes - 8);
    EXPECT_EQ(stream->take_kernel_result(), std::nullopt);
}

TEST_P(BackendContract, PointerChaseEndsAtExpectedIndex) {
    const PointerChain chain(MiB, 128);
    cpu->write_pointer_chain(host_destination, chain.get_word_indices());
    stream->copy_by_engine({{first_gpu_buffer, MiB}, host_destination});
    for (const auto* address : {host_destination, first_gpu_buffer}) {
        stream->chase_pointers({.chain = address,
                                .start_index = chain.get_word_index_after(5),
                                .step_count = 100,
                                .block_index = 1000});
        EXPECT_EQ(stream->take_kernel_result(), chain.get_word_index_after(105));
    }
}

TEST_P(BackendContract, MultiplyAddIsCorrectAndCountsOperations) {
    for (const auto precision : {Precision::fp32, Precision::fp64}) {
        const double single_round_operations = stream->run_multiply_add(precision, 1);
        EXPECT_GT(single_round_operations, 0);
        EXPECT_EQ(stream->run_multiply_add(precision, 3), 3 * single_round_operations);
        EXPECT_EQ(stream->take_kernel_result(), std::nullopt);
    }
}

TEST_P(BackendContract, GateBlocksAllStreamsUntilOpened) {
    gpu->get_stream(1);
    stream->copy_by_engine({{first_gpu_buffer, MiB}, host_source});
    stream->synchronize();
    Gate::run_gated(node->context, {gpu}, [&](Gate& gate) {
        gate.get_gated_stream(*gpu, 1).copy_by_engine({{host_destination, MiB}, first_gpu_buffer});
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        EXPECT_EQ(cpu->verify_block({host_destination, MiB}, background_pattern), std::nullopt);
    });
    EXPECT_EQ(cpu->verify_block({host_destination, MiB}, test_pattern), std::nullopt);
}

TEST_P(BackendContract, UnopenedGateReportsTimeout) {
    stream->enqueue_gate(0.01);
    stream->synchronize();
    EXPECT_TRUE(gpu->get_device().has_gate_timed_out());
    Gate::run_gated(node->context, {gpu}, [](Gate&) {});
    EXPECT_FALSE(gpu->get_device().has_gate_timed_out());
}

TEST_P(BackendContract, ElapsedTimeIncreasesWithCopyCount) {
    const auto measure_copies = [&](int copy_count) {
        return measure_gpu_seconds(
            node->context, *gpu, &Stream::launch_empty_kernel, [&](Stream& timed_stream) {
                for (int copy_index = 0; copy_index < copy_count; ++copy_index) {
                    timed_stream.copy_by_engine(
                        {{first_gpu_buffer, test_buffer_bytes}, host_source});
                }
            });
    };
    const double single_copy_seconds =
        std::min({measure_copies(1), measure_copies(1), measure_copies(1)});
    EXPECT_GT(single_copy_seconds, 0);
    EXPECT_GT(measure_copies(32), single_copy_seconds);
}

TEST_P(BackendContract, ErrorIncludesBusIdAndDeviceRemainsUsable) {
    EXPECT_THAT([&] { gpu->get_device().allocate_memory(2 * gpu->get_spec().memory_bytes); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr(gpu->get_gpu().bus_id)));
    EXPECT_EQ(verify_on_gpu({first_gpu_buffer, test_buffer_bytes}, background_pattern),
              std::nullopt);
}

TEST_P(BackendContract, RecoveryClearsKernelResultsOfAllStreams) {
    for (const std::size_t stream_index : {0, 1}) {
        gpu->get_stream(stream_index)
            .verify_block({first_gpu_buffer, test_buffer_bytes}, test_pattern);
    }
    node->context.recover_gpus();
    EXPECT_EQ(gpu->get_stream(0).take_kernel_result(), std::nullopt);
    EXPECT_EQ(gpu->get_stream(1).take_kernel_result(), std::nullopt);
}

TEST_P(BackendContract, RuntimeHostAllocationIsPinnedAndMapped) {
    for (const auto caching_mode : {CachingMode::cached, CachingMode::write_combined}) {
        const auto memory = gpu->get_device().allocate_pinned(MiB, caching_mode);
        cpu->fill_block({memory.get(), MiB}, test_pattern, StoreMode::streaming);
        EXPECT_EQ(verify_on_gpu({memory.get(), MiB}, test_pattern), std::nullopt);
    }
}

TEST_P(BackendContract, ManagedMemoryPreservesDataAcrossMigration) {
    if (!gpu->get_device().get_unified_memory_support().has_managed_memory) {
        GTEST_SKIP() << "this GPU has no concurrent managed memory";
    }
    for (const auto advice : {MemoryAdvice::prefer_host, MemoryAdvice::read_mostly}) {
        const auto memory = gpu->get_device().allocate_managed(test_buffer_bytes);
        const MemoryBlock block{memory.get(), test_buffer_bytes};
        cpu->fill_block(block, test_pattern, StoreMode::cached);
        stream->prefetch_block(block, &gpu->get_device());
        EXPECT_EQ(verify_on_gpu(block, test_pattern), std::nullopt);
        stream->fill_block(block, background_pattern);
        stream->prefetch_block(block, nullptr);
        stream->synchronize();
        gpu->get_device().set_memory_advice(block, advice);
        EXPECT_EQ(cpu->verify_block(block, background_pattern), std::nullopt);
        EXPECT_EQ(verify_on_gpu(block, background_pattern), std::nullopt);
    }
}

// Runs the multi-GPU cases with real gates, streams and kernels by presenting one GPU as several
// (aliases). The bandwidths are those of that GPU's memory and are not reported.
TEST_P(BackendContract, AliasedGpuRunsAndVerifiesEveryPeerCase) {
    node.reset();
    for (const int gpu_count : {2, 3}) {
        InProcessNode multi_gpu_node(*platform, gpu_count);
        std::set<std::string> seen_traffic_patterns;
        std::map<int, double> bandwidth_by_group;
        for (const auto& result :
             multi_gpu_node.measure_request({Profile::full, {"peer", "affinity"}, {16 * MiB}})) {
            if (result.status == Status::skipped && result.reason.code == ReasonCode::unsupported &&
                (result.memory == MemoryKind::staged || result.variant == variants::pull)) {
                continue;  // HIP neither stages nor pulls
            }
            ASSERT_EQ(result.status, Status::measured)
                << describe_case(result) << ": " << result.reason.message;
            EXPECT_TRUE(result.is_verified) << describe_case(result);
            seen_traffic_patterns.insert(get_name(result.traffic_pattern));
            bandwidth_by_group[result.concurrency_group] +=
                result.traffic_pattern == TrafficPattern::all_gpus ? *result.value : 0;
        }
        EXPECT_THAT(seen_traffic_patterns,
                    testing::IsSupersetOf({"single", "duplex", "strided", "all_gpus"}));
        for (const auto* traffic_pattern : {"fan_out", "fan_in", "ring", "all_to_all"}) {
            EXPECT_EQ(seen_traffic_patterns.contains(traffic_pattern), gpu_count > 2)
                << traffic_pattern;
        }
        // All aliases share one host link, whether it serves them concurrently or sequentially.
        const auto* link = multi_gpu_node.machine.find_uplink("gpu0");
        const bool has_only_pcie_link =
            std::ranges::count(multi_gpu_node.machine.links, "gpu0", &Link::endpoint_b) == 1;
        if (link != nullptr && link->peak_bandwidth && has_only_pcie_link) {
            EXPECT_THAT(bandwidth_by_group, testing::Each(testing::Pair(
                                                testing::_, testing::Le(link->peak_bandwidth))));
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Backend, BackendContract, testing::Values("simulated", "live"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace linkmeter
