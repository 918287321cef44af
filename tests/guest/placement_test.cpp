// Runs only in the VM that tests/system/numa_guest.sh boots, with and without a cpuset. The tests
// compare linkmeter's output with the kernel's.

#include <gmock/gmock.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <set>
#include <thread>

#include "measure/host_pool.hpp"
#include "measure/locality.hpp"
#include "model/run_file.hpp"
#include "os/file_input.hpp"
#include "topology/discovery.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::size_t buffer_bytes = 4 * MiB;

/// The NUMA nodes of all pages, from move_pages. A non-resident page yields a negative number.
std::set<int> query_page_numa_nodes(std::byte* data, std::size_t bytes = buffer_bytes) {
    std::vector<void*> pages;
    for (std::size_t offset = 0; offset < bytes; offset += getpagesize()) {
        pages.push_back(data + offset);
    }
    std::vector<int> numa_nodes(pages.size());
    EXPECT_EQ(syscall(SYS_move_pages, 0, pages.size(), pages.data(), nullptr, numa_nodes.data(), 0),
              0);
    return {numa_nodes.begin(), numa_nodes.end()};
}

std::string read_status_field(const std::string& key) {
    const auto status = read_system_file("/proc/thread-self/status");
    const auto value_offset = status.find(key + ":") + key.size() + 1;
    return trim_whitespace(
        status.substr(value_offset, status.find('\n', value_offset) - value_offset));
}

class Guest : public testing::Test {
protected:
    const NumaNode& get_numa_node(int numa_node_number) {
        return machine.numa_nodes.at(numa_node_number);
    }

    HostMemory allocate_and_touch(int numa_node_number, PageKind page_kind = PageKind::huge) {
        auto memory =
            placement->allocate_memory(buffer_bytes, get_numa_node(numa_node_number), page_kind);
        std::memset(memory.get(), 1, buffer_bytes);
        return memory;
    }

    void expect_placed_on(int numa_node_number) {
        // Pageable memory needs no device.
        const Gpu gpu;
        GpuContext gpu_context(gpu, nullptr);
        const auto cpu = make_cpu(*placement);
        HostPool pool(*placement, *cpu);
        const auto arena =
            pool.acquire_arena(machine, get_numa_node(numa_node_number), MemoryKind::pageable,
                               BufferRole::source, buffer_bytes, gpu_context);
        EXPECT_THAT(query_page_numa_nodes(arena.data), ElementsAre(numa_node_number));
        EXPECT_EQ(arena.page_placement, "confirmed");
        for (const auto page_kind : {PageKind::huge, PageKind::regular}) {
            const auto memory = allocate_and_touch(numa_node_number, page_kind);
            EXPECT_THAT(query_page_numa_nodes(memory.get()), ElementsAre(numa_node_number));
            EXPECT_EQ(placement->verify_page_placement(memory.get(), buffer_bytes,
                                                       get_numa_node(numa_node_number)),
                      "confirmed");
        }
    }

    /// The thread's affinity list after binding to `cpus`; "refused" if binding failed.
    std::string bind_and_read_affinity(const char* cpus) {
        std::string allowed_cpus;
        std::jthread([&] {
            allowed_cpus = placement->bind_thread(parse_cpu_set(cpus))
                               ? read_status_field("Cpus_allowed_list")
                               : "refused";
        }).join();
        return allowed_cpus;
    }

    std::vector<std::string> list_usable_numa_node_ids() {
        std::vector<std::string> ids;
        for (const auto* numa_node : list_usable_memory_nodes(machine)) {
            ids.push_back(numa_node->id);
        }
        return ids;
    }

    std::string format_nearest_cores(int numa_node_number) {
        return to_string(find_nearest_cores(machine, get_numa_node(numa_node_number)));
    }

    Machine machine = discover_live_machine();
    std::unique_ptr<Placement> placement = make_placement();
};

using Anywhere = Guest;
using WholeNode = Guest;
/// Runs in a cpuset with CPUs 2-3 and 7 and the memory of NUMA nodes 0 and 3.
using InCpuset = Guest;

TEST_F(Anywhere, NumaNodesMatchSysfs) {
    std::vector<std::string> descriptions;
    for (const auto& numa_node : machine.numa_nodes) {
        descriptions.push_back(
            join_strings({numa_node.id, get_name(numa_node.kind), to_string(numa_node.cpus)}, " "));
        const auto directory =
            "/sys/devices/system/node/node" + std::to_string(numa_node.get_os_index());
        EXPECT_EQ(to_string(numa_node.cpus), read_system_file(directory + "/cpulist"));
        EXPECT_THAT(read_system_file(directory + "/meminfo"),
                    testing::ContainsRegex("MemTotal: +" +
                                           std::to_string(numa_node.capacity_bytes / KiB) + " "));
    }
    EXPECT_THAT(descriptions,
                ElementsAre("numa0 dram 0-3", "numa1 dram 4-5", "numa2 empty 6-7", "numa3 dram "));
    EXPECT_THAT(machine.packages.at(1).cpus_by_core, ElementsAre(CpuSet{{4, 5}}, CpuSet{{6, 7}}));
    EXPECT_EQ(get_numa_node(0).package_id, "cpu0");
    EXPECT_EQ(get_numa_node(1).package_id, "cpu1");
    EXPECT_EQ(get_numa_node(2).package_id, "cpu1");
}

TEST_F(Anywhere, GpuOnMemorylessNumaNodeUsesPackageMemory) {
    std::vector<std::string> descriptions;
    descriptions.reserve(machine.gpus.size());
    for (const auto& gpu : machine.gpus) {
        descriptions.push_back(
            read_system_file("/sys/bus/pci/devices/" + gpu.bus_id + "/numa_node") + " " +
            join_strings(gpu.numa_node_ids, ","));
    }
    EXPECT_THAT(descriptions, ElementsAre("1 numa1", "0 numa0", "2 numa1"));
}

TEST_F(WholeNode, AllocatesOnEveryNumaNodeWithMemory) {
    EXPECT_THAT(list_usable_numa_node_ids(), ElementsAre("numa0", "numa1", "numa3"));
    for (const int numa_node_number : {0, 1, 3}) {
        expect_placed_on(numa_node_number);
    }
}

TEST_F(WholeNode, ReportsActualNumaNodeOfMisplacedPages) {
    const auto memory = allocate_and_touch(3);
    EXPECT_EQ(placement->verify_page_placement(memory.get(), buffer_bytes, get_numa_node(0)),
              "found on numa3");

    const unsigned long numa_node_1_mask = 0b10;
    auto* const second_half = memory.get() + buffer_bytes / 2;
    ASSERT_EQ(syscall(SYS_mbind, second_half, buffer_bytes / 2, MPOL_BIND, &numa_node_1_mask, 64,
                      MPOL_MF_MOVE),
              0);
    ASSERT_THAT(query_page_numa_nodes(memory.get()), ElementsAre(1, 3));
    EXPECT_EQ(placement->verify_page_placement(memory.get(), buffer_bytes, get_numa_node(3)),
              "found on numa1, numa3");
}

TEST_F(WholeNode, DoesNotConfirmPlacementOnMemorylessNumaNode) {
    const auto memory = allocate_and_touch(2);
    EXPECT_THAT(query_page_numa_nodes(memory.get()), Each(AnyOf(0, 1, 3)));
    EXPECT_THAT(placement->verify_page_placement(memory.get(), buffer_bytes, get_numa_node(2)),
                HasSubstr("found on"));
    EXPECT_EQ(placement->get_available_bytes(get_numa_node(2)), 0);
}

TEST_F(WholeNode, LocalityFallsBackForNumaNodesWithoutMemoryOrCores) {
    EXPECT_EQ(find_nearest_memory_node(machine, machine.gpus.at(2)).id, "numa1");
    EXPECT_EQ(find_nearest_memory_node(machine, Gpu{.numa_node_ids = {"numa2"}}).id, "numa1");
    EXPECT_EQ(format_nearest_cores(2), "6");
    EXPECT_EQ(format_nearest_cores(3), "0,2,4,6");
    EXPECT_EQ(bind_and_read_affinity("4-5"), "4-5");
}

TEST_F(InCpuset, UsesOnlyAllocatedCpusAndMemory) {
    ASSERT_EQ(read_status_field("Cpus_allowed_list"), "2-3,7");
    ASSERT_EQ(read_status_field("Mems_allowed_list"), "0,3");
    EXPECT_THAT(list_usable_numa_node_ids(), ElementsAre("numa0", "numa3"));
    EXPECT_EQ(format_nearest_cores(0), "2");
    EXPECT_EQ(format_nearest_cores(1), "7");
    EXPECT_EQ(format_nearest_cores(3), "2,7");
    EXPECT_EQ(find_nearest_memory_node(machine, machine.gpus.at(0)).id, "numa0");
    EXPECT_EQ(bind_and_read_affinity("0-2"), "2");
    EXPECT_EQ(bind_and_read_affinity("4-6"), "refused");
    expect_placed_on(0);
    expect_placed_on(3);
}

TEST_F(InCpuset, ReportsActualNumaNodeWhenTargetIsOutsideCpuset) {
    const auto memory = allocate_and_touch(1);
    EXPECT_THAT(query_page_numa_nodes(memory.get()), Each(AnyOf(0, 3)));
    EXPECT_THAT(placement->verify_page_placement(memory.get(), buffer_bytes, get_numa_node(1)),
                HasSubstr("found on"));
}

/// Returns the executor id and the source id of each measured result, separated by a space. Expects
/// every measured result to be verified and to have confirmed placement.
std::set<std::string> collect_measured_numa_node_pairs(const linkmeter::Run& run) {
    std::set<std::string> numa_node_pairs;
    for (const auto& result : run.results) {
        if (result.value) {
            numa_node_pairs.insert(fmt::format("{} {}", result.executor, result.source));
            EXPECT_EQ(result.page_placement, "confirmed") << describe_case(result);
            EXPECT_TRUE(result.is_verified) << describe_case(result);
        }
    }
    return numa_node_pairs;
}

TEST(SavedRuns, MeasuresAllNumaNodesWithoutCpuset) {
    const auto run = load_run("/whole.json");
    EXPECT_FALSE(run.is_shared);
    EXPECT_THAT(collect_measured_numa_node_pairs(run),
                ElementsAre("numa0 numa0", "numa0 numa3", "numa1 numa1"));
}

TEST(SavedRuns, CpusetLimitsRunAndMarksItShared) {
    const auto run = load_run("/cpuset.json");
    EXPECT_TRUE(run.is_shared);
    EXPECT_THAT(collect_measured_numa_node_pairs(run), ElementsAre("numa0 numa0", "numa0 numa3"));
    for (const auto& result : run.results) {
        if (result.source == "numa1") {
            EXPECT_EQ(result.reason.code, ReasonCode::not_allocated);
            EXPECT_EQ(result.reason.message, "numa1 is not allocated to the job");
        } else {
            EXPECT_EQ(result.cpus, "2") << describe_case(result);
        }
    }
}

TEST(SavedRuns, MemoryRestrictionAloneMarksRunShared) {
    const auto run = load_run("/memory_only.json");
    EXPECT_TRUE(run.is_shared);
    EXPECT_THAT(collect_measured_numa_node_pairs(run), ElementsAre("numa0 numa0"));
}

}  // namespace
}  // namespace linkmeter
