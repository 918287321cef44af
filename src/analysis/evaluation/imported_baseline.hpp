#pragma once

#include "model/run.hpp"

namespace linkmeter {

/// Maps the values of `baseline` to the component ids and sizes of `run`, for use when either run
/// was imported from another tool. The returned machine lists only GPUs, because such a tool does
/// not report the other components. Throws InputError if the GPUs of the two runs do not match.
Run remap_baseline(const Run& run, const Run& baseline);

}  // namespace linkmeter
