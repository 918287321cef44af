#pragma once

#include "model/run.hpp"
#include "reports/document/document.hpp"

namespace linkmeter {

/// Returns no sections if the host_memory probe has no measured results.
Document build_host_memory_sections(const Run& run);

}  // namespace linkmeter
