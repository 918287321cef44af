#pragma once

#include <string>

#include "backend/device.hpp"

namespace linkmeter::gpu {

/// Does not create a context.
DeviceInfo describe_device(int ordinal);

UnifiedMemorySupport describe_unified_memory_support(int ordinal);

std::string format_runtime_version();

}  // namespace linkmeter::gpu
