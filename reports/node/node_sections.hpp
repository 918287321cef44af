#pragma once

#include <string>
#include <vector>

#include "analysis/query/path_limits.hpp"
#include "model/run.hpp"
#include "reports/document/document.hpp"

// The sections of which the terminal report and the node page are composed.

namespace linkmeter {

inline constexpr const char* simulated_note =
    "This node is simulated: no value was measured on real hardware.";

/// Summarizes the node's hardware and software.
Section build_node_summary(const Run& run);
/// Lists each GPU's PCI bus id, serial number, firmware version and telemetry.
Document build_component_sections(const Run& run,
                                  const std::vector<std::string>& faulty_component_ids);
/// Lists the unmeasured cases with their reasons, and warnings about unreliable values.
Document build_caveat_sections(const Run& run, const PathLimits& limits);
/// Describes the sampling method and lists the software versions.
Document build_method_sections(const Run& run);

/// Builds one chapter per probe that has results. A probe without a dedicated layout in
/// measurement_chapters.cpp gets a generic table.
Document build_measurement_chapters(const Run& run, const PathLimits& limits);

Document build_host_device_sections(const Run& run, const PathLimits& limits);
Document build_gpu_sections(const Run& run, const PathLimits& limits);
Document build_peer_sections(const Run& run, const PathLimits& limits);
Document build_affinity_sections(const Run& run, const PathLimits& limits);
Document build_unified_memory_sections(const Run& run, const PathLimits& limits);
Document build_transfer_sections(const Run& run, const PathLimits& limits);

/// Builds a table with one row per result. `results` must be non-empty and of one probe.
Section build_generic_section(const ResultSelection& results, const PathLimits& limits);

}  // namespace linkmeter
