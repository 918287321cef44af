#include "probes/registry.hpp"

#include <gmock/gmock.h>

#include <set>

#include "probes/gpu/gpu_case.hpp"
#include "probes/probe_table.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

Machine make_machine_with_gpu_states(const std::vector<GpuState>& states) {
    Machine machine;
    for (const auto state : states) {
        auto& gpu = machine.gpus.emplace_back();
        gpu.id = "gpu" + std::to_string(machine.gpus.size() - 1);
        gpu.state = state;
        if (state == GpuState::busy) {
            gpu.reason = {ReasonCode::busy, "in use"};
        }
    }
    return machine;
}

Cases plan_example_probe(const Machine& machine, const Request& /*request*/) {
    Cases cases;
    for (const auto* gpu : list_measurable_gpus(machine)) {
        cases.push_back(make_gpu_case(
            gpu->id, {.metric = OpenEnum<Metric>::parse_name("gemm"), .unit = Unit::gigaflops},
            [](MeasurementContext&, GpuContext&, Result&) {}));
    }
    return cases;
}

TEST(ProbeRegistry, ProbeNamesAreUniqueAndAccepted) {
    const auto names = list_probe_names();
    EXPECT_EQ(std::set(names.begin(), names.end()).size(), probe_table.size());
    EXPECT_NO_THROW(validate_request({.probe_names = names}));
    EXPECT_THROW(validate_request({.probe_names = {"example"}}), InputError);
}

TEST(ProbeRegistry, LabelsResultsOfProbeWithoutEnumerator) {
    const auto machine = make_machine_with_gpu_states({GpuState::measurable, GpuState::busy});
    const auto cases =
        plan_probe_cases({"example", plan_example_probe, Profile::quick, 1}, machine, {});
    ASSERT_EQ(cases.size(), 2U);
    EXPECT_EQ(describe_case(cases[0].results.at(0)), "example gpu0 kernel device gemm");
    ASSERT_EQ(cases[1].results.size(), 1U);
    EXPECT_EQ(describe_case(cases[1].results[0]), "example gpu1");
    EXPECT_EQ(cases[1].results[0].status, Status::skipped);
    EXPECT_EQ(cases[1].results[0].reason.code, ReasonCode::busy);
}

TEST(ProbeRegistry, RecordsSkippedResultWhenTooFewGpusAreMeasurable) {
    const auto machine =
        make_machine_with_gpu_states({GpuState::measurable, GpuState::measurable, GpuState::busy});
    const auto cases =
        plan_probe_cases({"example", plan_example_probe, Profile::quick, 3}, machine, {});
    const auto& result = cases.back().results.back();
    EXPECT_EQ(describe_case(result), "example");
    EXPECT_EQ(result.reason.code, ReasonCode::unsupported);
}

}  // namespace
}  // namespace linkmeter
