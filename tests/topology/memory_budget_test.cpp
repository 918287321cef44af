#include "topology/memory_budget.hpp"

#include <gmock/gmock.h>

#include "tests/support/sandbox.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

class MemoryBudget : public testing::Test, public Sandbox {
public:
    void SetUp() override {
        write_file("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    5000 kB\n");
        write_file(
            "sys/devices/system/node/node8/meminfo",
            "Node 8 MemTotal: 4000 kB\nNode 8 MemFree:   1000 kB\nNode 8 Active(anon): 900 kB\n"
            "Node 8 Active(file): 200 kB\nNode 8 Inactive(file): 30 kB\nNode 8 SReclaimable: 4 "
            "kB\n");
    }
};

TEST_F(MemoryBudget, SumsFreeAndReclaimableMemory) {
    EXPECT_EQ(get_available_memory_bytes(8, get_path()), 1234 * KiB);
    EXPECT_EQ(get_available_memory_bytes(0, get_path()), 5000 * KiB)
        << "as on a kernel without NUMA";
    EXPECT_EQ(get_available_memory_bytes(1, get_path()), 0U);
}

TEST_F(MemoryBudget, AppliesAncestorLimitInCgroupV2) {
    write_file("proc/self/cgroup", "0::/job/step\n");
    write_file("proc/self/mountinfo",
               "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
    write_file("sys/fs/cgroup/job/step/memory.max", "max\n");
    write_file("sys/fs/cgroup/job/memory.max", "9000\n");
    write_file("sys/fs/cgroup/job/memory.current", "5000\n");
    write_file("sys/fs/cgroup/job/memory.stat", "anon 4700\ninactive_file 200\nactive_file 100\n");
    EXPECT_EQ(get_available_memory_bytes(8, get_path()), 4300U);
    write_file("sys/fs/cgroup/job/memory.high", "4000\n");
    EXPECT_EQ(get_available_memory_bytes(8, get_path()), 0U);
}

TEST_F(MemoryBudget, ResolvesContainerSubtreeInCgroupV1) {
    write_file("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc/inner\n0::/\n");
    write_file("proc/self/mountinfo",
               "31 24 0:27 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
    write_file("sys/fs/cgroup/memory/memory.usage_in_bytes", "2000\n");
    write_file("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
    write_file("sys/fs/cgroup/memory/inner/memory.limit_in_bytes", "9223372036854771712\n");
    EXPECT_EQ(get_available_memory_bytes(8, get_path()), 7500U);
    write_file("sys/fs/cgroup/memory/inner/memory.limit_in_bytes", "600\n");
    EXPECT_EQ(get_available_memory_bytes(8, get_path()), 600U);
}

}  // namespace
}  // namespace linkmeter
