#pragma once

#include "cli/option.hpp"
#include "store/criteria_sources.hpp"

namespace linkmeter {

/// Returns the options `--baseline`, `--require` and `--config`, which write to `sources`.
Options make_criteria_options(CriteriaSources& sources);

}  // namespace linkmeter
