#pragma once

#include <string>
#include <vector>

#include "model/gpu_description.hpp"
#include "model/machine.hpp"

namespace linkmeter {

/// Merges `descriptions` into the GPUs of `machine` by PCI bus id, and replaces inferred links with
/// the described links. A GPU with `is_lost` gets GpuState::broken. A GPU that is not visible on
/// the PCI bus, as in some sandboxes, is added. Returns the error messages that could not be
/// attributed to a GPU.
std::vector<std::string> merge_gpu_descriptions(Machine& machine,
                                                const std::vector<GpuDescription>& descriptions,
                                                LinkOrigin origin = LinkOrigin::hardware);

}  // namespace linkmeter
