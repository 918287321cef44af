#pragma once

#include <filesystem>
#include <functional>

#include "model/run.hpp"
#include "platform/platform.hpp"

namespace linkmeter {

/// Discovers the topology, which GPUs are accessible, their UUIDs and the ROCm enumeration order,
/// without loading a GPU library.
Run discover_node(Platform& platform);

/// Runs `read_node` in a subprocess, because reading the files of a hung driver can block. Throws
/// if the subprocess fails or exceeds `timeout_seconds`.
Run read_node_in_subprocess(const std::function<Run()>& read_node, double timeout_seconds);

/// Adds GPU and NIC attributes from the kernel drivers' files under `root`.
void add_driver_attributes(Machine& machine, const std::filesystem::path& root);

/// Copies the results of `saved_run` into `node_run`, and its MIG instances if the host is the
/// same. Returns false and changes nothing if `saved_run` has different GPUs or NUMA nodes.
bool merge_saved_run(Run& node_run, const Run& saved_run);

}  // namespace linkmeter
