#include <fmt/core.h>

#include <algorithm>

#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

Cell make_component_cell(const std::string& component_id,
                         const std::vector<std::string>& faulty_component_ids) {
    return std::ranges::count(faulty_component_ids, component_id) > 0
               ? Cell("! " + component_id, TextStyle::bad)
               : Cell(component_id);
}

Section build_gpu_identity_section(const Machine& machine,
                                   const std::vector<std::string>& faulty_component_ids) {
    Section section{.title = "GPU identification"};
    for (const auto* heading : {"", "bus id", "slot", "serial", "UUID", "firmware", "state"}) {
        section.table.columns.push_back({heading, Align::left});
    }
    for (const auto& gpu : machine.gpus) {
        const auto* uplink = machine.find_uplink(gpu.id);
        const bool is_normal_state =
            gpu.state == GpuState::measurable || gpu.state == GpuState::present;
        section.table.rows.push_back(
            {make_component_cell(gpu.id, faulty_component_ids), gpu.bus_id,
             uplink != nullptr ? uplink->slot_name : "", gpu.serial, gpu.uuid, gpu.firmware_version,
             is_normal_state ? "" : format_identifier(get_name(gpu.state))});
        if (!gpu.reason.message.empty()) {
            section.notes.emplace_back(gpu.id + ": " + gpu.reason.message + ".");
        }
    }
    section.table = remove_empty_columns(section.table);
    return section;
}

std::string format_rounded_gauge(std::optional<double> value) {
    return value ? fmt::format("{:.0f}", *value) : "";
}

std::string format_error_counters(const ComponentHealth& health) {
    std::vector<std::string> descriptions;
    for (const auto& [counter, count] : health.error_counts) {
        const auto increase = health.errors_during_run.find(counter);
        if (count > 0) {
            descriptions.push_back(
                fmt::format("{} {}{}", counter, count,
                            increase == health.errors_during_run.end()
                                ? ""
                                : fmt::format(" (+{} in this run)", increase->second)));
        }
    }
    for (const auto& xid : health.xids.value_or(std::vector<Xid>{})) {
        descriptions.push_back(fmt::format("Xid {}", xid.code));
    }
    return descriptions.empty() && !health.error_counts.empty() ? "none"
                                                                : join_strings(descriptions, ", ");
}

std::string format_throttle_reasons(const GpuSensorSample& sample) {
    std::vector<std::string> names;
    for (const auto throttle_reason :
         sample.throttle_reasons.value_or(std::vector<ThrottleReason>{})) {
        names.push_back(format_identifier(get_name(throttle_reason)));
    }
    return names.empty() && sample.throttle_reasons ? "none" : join_strings(names, ", ");
}

Section build_telemetry_section(const Run& run,
                                const std::vector<std::string>& faulty_component_ids) {
    Table table{.columns = {{"", Align::left},
                            {"sampled", Align::left},
                            {"link", Align::left},
                            {"MHz"},
                            {"°C"},
                            {"W"},
                            {"throttling", Align::left},
                            {"errors since boot or reset", Align::left}}};
    for (const auto& health : run.health) {
        const auto& sample = health.sensors;
        const bool is_gpu = run.machine.find_gpu(health.component_id) != nullptr;
        if (is_gpu || std::ranges::any_of(health.error_counts,
                                          [](const auto& count) { return count.second > 0; })) {
            table.rows.push_back(
                {make_component_cell(health.component_id, faulty_component_ids),
                 !is_gpu                        ? ""
                 : health.is_sampled_under_load ? "under load"
                                                : "without test load",
                 sample.pcie_mode.is_known() ? describe_link(LinkKind::pcie, sample.pcie_mode) : "",
                 format_rounded_gauge(sample.clock_mhz),
                 format_rounded_gauge(sample.temperature_celsius),
                 format_rounded_gauge(sample.power_watts), format_throttle_reasons(sample),
                 format_error_counters(health)});
        }
    }
    return {.title = "Telemetry", .table = remove_empty_columns(table)};
}

}  // namespace

Document build_component_sections(const Run& run,
                                  const std::vector<std::string>& faulty_component_ids) {
    Document document;
    if (auto section = build_gpu_identity_section(run.machine, faulty_component_ids);
        section.table.columns.size() > 1) {
        document.push_back(std::move(section));
    }
    add_section(document, build_telemetry_section(run, faulty_component_ids));
    return document;
}

}  // namespace linkmeter
