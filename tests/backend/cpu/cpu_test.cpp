#include "backend/cpu/cpu.hpp"

#include <gmock/gmock.h>
#include <hwy/targets.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <set>
#include <thread>

#include "measure/pointer_chain.hpp"
#include "os/file_input.hpp"
#include "tests/backend/cpu/local_host.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;

constexpr DataPattern cpu_test_pattern{0x1234'5678'9ABC'DEF0};
constexpr std::byte sentinel_byte{0xEE};

class RealCpu : public testing::Test, public LocalHost {
public:
    static constexpr std::size_t capacity_bytes = 256 * KiB;

    /// Calls `run_test` with each supported instruction set and each store mode.
    void for_each_instruction_set_and_store_mode(
        const std::function<void(StoreMode)>& run_test) const {
        for (const auto target : hwy::SupportedAndGeneratedTargets()) {
            hwy::SetSupportedTargetsForTest(target);
            SCOPED_TRACE(cpu->get_instruction_set());
            for (const auto store_mode : {StoreMode::streaming, StoreMode::cached}) {
                std::fill_n(data, capacity_bytes, sentinel_byte);
                run_test(store_mode);
            }
        }
        hwy::SetSupportedTargetsForTest(0);
    }

    HostMemory memory = placement->allocate_memory(capacity_bytes, numa_node, PageKind::huge);
    std::byte* data = memory.get();
};

std::vector<MemoryBlock> make_test_blocks(std::byte* data) {
    return {{data, 1},           {data, 63},        {data, 64},
            {data, 4099},        {data, 100'005},   {data, 5, 9, 8},
            {data, 203, 7, 328}, {data, 72, 5, 72}, {data, 33'000, 3, 33'048}};
}

TEST_F(RealCpu, FillWritesPatternAndPreservesRowPadding) {
    for (const auto& block : make_test_blocks(data)) {
        std::vector<std::byte> expected(capacity_bytes, sentinel_byte);
        for (std::size_t row = 0; row < block.row_count; ++row) {
            for (std::size_t offset = row * block.pitch; offset < (row * block.pitch) + block.width;
                 ++offset) {
                expected[offset] = std::byte(
                    (cpu_test_pattern.first_word + (offset / 8 * DataPattern::word_increment)) >>
                    (offset % 8 * 8));
            }
        }
        for_each_instruction_set_and_store_mode([&](StoreMode store_mode) {
            cpu->fill_block(block, cpu_test_pattern, store_mode);
            EXPECT_EQ(std::memcmp(data, expected.data(), capacity_bytes), 0) << block.width;
            EXPECT_EQ(cpu->verify_block(block, cpu_test_pattern), std::nullopt) << block.width;
        });
    }
}

TEST_F(RealCpu, VerifyBlockDetectsSingleBitErrorAtAnyOffset) {
    for (const auto& block : make_test_blocks(data)) {
        for_each_instruction_set_and_store_mode([&](StoreMode store_mode) {
            cpu->fill_block(block, cpu_test_pattern, store_mode);
            const std::size_t stride = (block.get_byte_count() / 50) + 1;
            for (std::size_t distance_from_end = 0; distance_from_end < block.get_byte_count();
                 distance_from_end += stride) {
                const std::size_t byte_index = block.get_byte_count() - 1 - distance_from_end;
                const std::size_t offset =
                    (byte_index / block.width * block.pitch) + (byte_index % block.width);
                data[offset] ^= std::byte{4};
                EXPECT_EQ(cpu->verify_block(block, cpu_test_pattern), offset / 8 * 8)
                    << block.width;
                data[offset] ^= std::byte{4};
            }
            EXPECT_EQ(cpu->verify_block(block, {cpu_test_pattern.first_word + 1}), 0U);
        });
    }
}

TEST_F(RealCpu, CopyWritesExactlyTheRequestedBytes) {
    for (const std::size_t bytes : {0, 1, 64, 191, 4096, 100'005}) {
        for_each_instruction_set_and_store_mode([&](StoreMode store_mode) {
            std::byte* destination = data + (capacity_bytes / 2) + 64;
            cpu->fill_block({data, capacity_bytes / 2}, cpu_test_pattern, store_mode);
            cpu->copy_bytes(destination, data + 192, bytes, store_mode);
            EXPECT_EQ(std::memcmp(destination, data + 192, bytes), 0) << bytes;
            EXPECT_EQ(destination[-1], sentinel_byte);
            EXPECT_EQ(destination[bytes], sentinel_byte);
        });
    }
}

TEST_F(RealCpu, SelectsAvx512WhenSupported) {
    if (read_system_file("/proc/cpuinfo").find("avx512bw") == std::string::npos) {
        GTEST_SKIP() << "this CPU has no AVX-512";
    }
    EXPECT_EQ(cpu->get_instruction_set(), "AVX-512");
}

TEST_F(RealCpu, PointerChaseVisitsEveryWordOncePerCycle) {
    const PointerChain chain(8 * KiB, 128);
    cpu->write_pointer_chain(data, chain.get_word_indices());
    std::set<std::uint64_t> visited_word_indices;
    for (std::size_t step_count = 0; step_count <= 64; ++step_count) {
        visited_word_indices.insert(cpu->chase_pointers(data, 0, step_count));
        EXPECT_EQ(cpu->chase_pointers(data, 0, step_count), chain.get_word_index_after(step_count));
    }
    EXPECT_EQ(visited_word_indices.size(), 64U);
    EXPECT_EQ(*visited_word_indices.rbegin(), 63U * 16);
    EXPECT_THROW(PointerChain(64, 128), std::invalid_argument);
}

TEST_F(RealCpu, PingPongAlternatesOnSingleCpu) {
    const int cpu_id = numa_node.cpus.ids.front();
    const auto thread_team = cpu->make_team({{cpu_id, cpu_id}});
    const auto run_ping_pong = [&](std::uint64_t initial_count) {
        cpu->fill_block({data, 8}, {initial_count}, StoreMode::cached);
        std::atomic<int> success_count = 0;
        thread_team->run_on_all_threads([&](int thread_index) {
            success_count += cpu->run_ping_pong(data, thread_index, 5) ? 1 : 0;
        });
        return success_count == 2;
    };
    EXPECT_TRUE(run_ping_pong(0));
    EXPECT_EQ(cpu->verify_block({data, 8}, {10}), std::nullopt);
    EXPECT_FALSE(run_ping_pong(3));
}

TEST_F(RealCpu, TeamBindsEachThreadAndTimesTheSlowest) {
    const auto thread_team = cpu->make_team(numa_node.cpus);
    EXPECT_TRUE(thread_team->are_threads_bound());
    std::vector<int> observed_cpus(numa_node.cpus.ids.size(), -1);
    const double seconds = thread_team->run_on_all_threads([&](int thread_index) {
        observed_cpus[thread_index] = sched_getcpu();
        std::this_thread::sleep_for(std::chrono::milliseconds(thread_index == 0 ? 5 : 0));
    });
    EXPECT_EQ(observed_cpus, numa_node.cpus.ids);
    EXPECT_GE(seconds, 0.005);
}

TEST_F(RealCpu, TeamPropagatesExceptionAndRemainsUsable) {
    const auto thread_team = cpu->make_team(numa_node.cpus);
    EXPECT_THROW(thread_team->run_on_all_threads([](int) { throw std::range_error("bad"); }),
                 std::range_error);
    std::atomic<int> run_count = 0;
    thread_team->run_on_all_threads([&](int) { ++run_count; });
    EXPECT_EQ(run_count, numa_node.cpus.size());
}

TEST_F(RealCpu, IdleTeamSleeps) {
    const auto thread_team = cpu->make_team(numa_node.cpus.take_first(1));
    int thread_id = 0;
    thread_team->run_on_all_threads([&](int) { thread_id = gettid(); });
    const auto is_sleeping = [&] {
        const auto status_path = "/proc/self/task/" + std::to_string(thread_id) + "/status";
        return read_system_file(status_path).find("(sleeping)") != std::string::npos;
    };
    for (int attempt = 0; attempt < 2000 && !is_sleeping(); ++attempt) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    EXPECT_TRUE(is_sleeping());
}

TEST_F(RealCpu, TeamReportsBindingFailure) {
    const auto thread_team = cpu->make_team({{numa_node.cpus.ids.front(), 100'000}});
    EXPECT_FALSE(thread_team->are_threads_bound());
    std::atomic<int> run_count = 0;
    thread_team->run_on_all_threads([&](int) { ++run_count; });
    EXPECT_EQ(run_count, 2);
}

TEST_F(RealCpu, ThreadCanBindToEveryAllocatedCpu) {
    std::jthread([&] {
        for (const int cpu_id : numa_node.cpus.ids) {
            EXPECT_TRUE(placement->bind_thread({{cpu_id}}));
            EXPECT_EQ(sched_getcpu(), cpu_id);
        }
    }).join();
}

TEST_F(RealCpu, BindingIsLimitedToAllocatedCpus) {
    if (numa_node.cpus.size() < 2) {
        GTEST_SKIP() << "needs two CPUs";
    }
    ASSERT_TRUE(placement->bind_thread(numa_node.cpus.take_first(1)));
    const auto confined_placement = make_placement();
    EXPECT_FALSE(confined_placement->bind_thread({{numa_node.cpus.ids[1]}}));
    EXPECT_TRUE(confined_placement->bind_thread(numa_node.cpus));
    EXPECT_EQ(sched_getcpu(), numa_node.cpus.ids[0]);
    placement->bind_thread(numa_node.cpus);
}

TEST_F(RealCpu, MemoryIsAlignedAndConfirmedOnlyOnItsActualNumaNode) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(data) % (2 * MiB), 0U);
    const NumaNode absent_numa_node{.id = "numa999"};
    const auto misplaced_memory =
        placement->allocate_memory(5 * MiB, absent_numa_node, PageKind::regular);
    cpu->fill_block({misplaced_memory.get(), 5 * MiB}, cpu_test_pattern, StoreMode::cached);
    EXPECT_NE(placement->verify_page_placement(misplaced_memory.get(), 5 * MiB, absent_numa_node),
              "confirmed");
    EXPECT_EQ(placement->get_available_bytes(absent_numa_node), 0U);

    cpu->fill_block({data, capacity_bytes}, cpu_test_pattern, StoreMode::cached);
    // A container may deny the page location query.
    EXPECT_THAT(placement->verify_page_placement(data, capacity_bytes, numa_node),
                testing::AnyOf("confirmed", HasSubstr("page location query failed")));
    EXPECT_GT(placement->get_available_bytes(numa_node), 0U);
}

TEST_F(RealCpu, PlacementIgnoresSyntheticHwlocTopology) {
    cpu->fill_block({data, capacity_bytes}, cpu_test_pattern, StoreMode::cached);
    setenv("HWLOC_SYNTHETIC", "numa:2 pu:4", 1);
    const auto new_placement = make_placement();
    EXPECT_EQ(new_placement->verify_page_placement(data, capacity_bytes, numa_node),
              placement->verify_page_placement(data, capacity_bytes, numa_node));
    std::jthread([&] {
        EXPECT_TRUE(new_placement->bind_thread({{numa_node.cpus.ids.back()}}));
        EXPECT_EQ(get_current_numa_node().cpus, CpuSet{{numa_node.cpus.ids.back()}});
    }).join();
}

}  // namespace
}  // namespace linkmeter
