#pragma once

#include "model/run.hpp"

namespace linkmeter {

/// For a `run` without a topology, adds the NUMA nodes that the results name and the fastest links
/// that the GPU models support. The links are marked as inferred and listed in a note.
void infer_machine(Run& run);

}  // namespace linkmeter
