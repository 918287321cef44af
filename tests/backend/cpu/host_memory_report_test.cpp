#include <gmock/gmock.h>

#include "reports/formats/text.hpp"
#include "reports/node/host_memory_sections.hpp"
#include "tests/backend/cpu/chiplet_machine.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Every value is 100 if the cores access their own NUMA node, and 50 otherwise.
Run make_synthetic_run(const Machine& machine, const Request& request) {
    Run run{.is_simulated = true,
            .machine = machine,
            .results = plan_host_memory_results(machine, request)};
    for (auto& result : run.results) {
        result.status = Status::measured;
        result.value =
            result.source == result.executor && result.destination == result.executor ? 100 : 50;
        result.page_placement = placement_confirmed;
    }
    return run;
}

std::string render_host_memory_text(const Run& run) {
    return to_text(build_host_memory_sections(run), false);
}

TEST(HostMemoryReport, RendersSingleNumaNodeAsList) {
    auto machine = make_chiplet_machine(2);
    machine.numa_nodes.pop_back();
    EXPECT_EQ(render_host_memory_text(make_synthetic_run(machine, {})),
              R"(Host memory  GB/s, and latency in ns; copy counts bytes read plus written
  memory  from              working set  read  write  copy  latency
  numa0   8 cores of numa0      290 MiB   100    100   100        -
  numa0   1 core of numa0       290 MiB   100    100   100      100

Cache latency  ns per dependent load, one core per NUMA node
  level  working set  numa0
  L1          16 KiB    100
  L2         128 KiB    100
  L3           4 MiB    100

Core-to-core latency  ns, one way
                          latency  CPUs
  same last-level cache       100  0-1
  other last-level cache      100  0,4
)");
    EXPECT_THAT(render_host_memory_text(make_synthetic_run(machine, {.sizes = {MiB}})),
                HasSubstr("1 MiB (L2)"));
}

TEST(HostMemoryReport, RendersMultipleNumaNodesAsMatrix) {
    auto run = make_synthetic_run(make_chiplet_machine(2), {});
    for (auto& result : run.results) {
        if (result.metric == Metric::write && result.source == "numa0" &&
            result.destination == "numa1") {
            result.value = 7;
        }
    }
    mark_unmeasured(run.results.front(), Status::failed,
                    {ReasonCode::data_mismatch, "data mismatch"});
    const auto text = render_host_memory_text(run);
    EXPECT_THAT(text, HasSubstr("cores \\ memory  numa0  numa1\n"
                                "  read   numa0               -   50.0\n"
                                "  read   numa1            50.0    100\n"
                                "  write  numa0             100   7.00\n"));
    EXPECT_THAT(text, Not(HasSubstr("confirmed")));
}

TEST(HostMemoryReport, FitsLineWidthWithSixteenNumaNodes) {
    const auto text =
        render_host_memory_text(make_synthetic_run(make_chiplet_machine(16), {Profile::full}));
    EXPECT_THAT(text, HasSubstr("numa8  numa9  numa10"));
    for (const auto& line : split_string(text, "\n")) {
        EXPECT_LE(line.size(), 98U) << line;
    }
}

TEST(HostMemoryReport, NotesUnconfirmedPlacementAndOmitsUnmeasuredResults) {
    auto run = make_synthetic_run(make_chiplet_machine(2), {Profile::quick});
    run.results.back().page_placement = "found on numa0";
    EXPECT_THAT(render_host_memory_text(run),
                HasSubstr("NUMA placement on numa1 was not confirmed: found on numa0."));
    run.results = plan_host_memory_results(run.machine, {});
    EXPECT_TRUE(build_host_memory_sections(run).empty());
}

}  // namespace
}  // namespace linkmeter
