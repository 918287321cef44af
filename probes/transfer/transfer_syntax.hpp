#pragma once

#include <string_view>
#include <vector>

#include "measure/transfer.hpp"

namespace linkmeter {

/// Parses one `--transfer` argument, a list of transfers that run concurrently:
///
///     gpu0 to gpu1 kernel 256MiB, numa0 to gpu2, gpu3 <-> gpu2 pull
///
/// Transfer::bytes is 0 if no size is given. Does not check that the endpoints exist. Throws
/// InputError if the syntax or a combination of keywords is invalid.
std::vector<Transfer> parse_transfers(std::string_view text);

}  // namespace linkmeter
