#pragma once

#include <string>
#include <vector>

#include "import/imported_output.hpp"
#include "model/run.hpp"

namespace linkmeter {

/// Sets `run.machine` to `topology`, or to a machine inferred from `outputs` if `topology` is null,
/// and adds the results with that machine's component ids. `gpu_selectors[n]` is the GPU id or bus
/// id of the tool's GPU n. Throws InputError if the outputs conflict with the topology or with each
/// other.
void map_outputs_to_machine(const std::vector<const ImportedOutput*>& outputs,
                            const Machine* topology, const std::vector<std::string>& gpu_selectors,
                            Run& run);

}  // namespace linkmeter
