#pragma once

#include "platform/platform.hpp"
#include "run/protocol.hpp"

namespace linkmeter {

/// The worker process's entry point: discovers and measures the node and reports each step to the
/// supervisor. Throws, which terminates the process, if a GPU stops working.
void run_worker(Platform& platform, const WorkerConfig& config, const MessageSink& send_message);

}  // namespace linkmeter
