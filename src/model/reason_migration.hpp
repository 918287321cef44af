#pragma once

#include "model/run.hpp"

namespace linkmeter {

/// Derives each missing reason code in `run` from the reason's message, because release 0.1.0 wrote
/// `reason` without `reason_code`. No other function reads the text of a message.
void infer_missing_reason_codes(Run& run);

}  // namespace linkmeter
