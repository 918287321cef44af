#pragma once

#include "probes/case.hpp"

namespace linkmeter {

/// Plans one case for each `--transfer` argument and requested size. Throws InputError if an
/// endpoint does not exist on `machine`.
Cases plan_custom_transfers(const Machine& machine, const Request& request);

}  // namespace linkmeter
