#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "util/open_enum.hpp"

namespace linkmeter {

enum class ReasonCode : std::uint8_t {
    none,
    data_mismatch,        ///< verification found incorrect data
    stalled,              ///< no progress within the stall timeout
    run_timeout,          ///< the run reached --timeout
    interrupted,          ///< a signal ended the run
    no_peer_access,       ///< the driver offers no P2P access between the GPUs
    hidden_by_mig,        ///< under MIG, the driver does not expose the GPU to this process
    busy,                 ///< another job uses the component
    insufficient_memory,  ///< the buffers do not fit in free memory
    unsupported,          ///< the available hardware or software cannot support the case
    not_remeasured,       ///< a result below its threshold could not be measured again
    missing_in_import,    ///< the imported output has no value for this pair of GPUs
    worker_crashed,       ///< the worker process exited unexpectedly
    stuck_worker,         ///< a worker of an earlier run is blocked in the kernel
    not_allocated,        ///< the component is not allocated to the job
    not_selected,         ///< --gpu excludes the GPU
    other,                ///< only the message gives the cause
};
constexpr auto get_enum_names(ReasonCode /*tag*/) {
    return std::array{"",
                      "data_mismatch",
                      "stalled",
                      "run_timeout",
                      "interrupted",
                      "no_peer_access",
                      "hidden_by_mig",
                      "busy",
                      "insufficient_memory",
                      "unsupported",
                      "not_remeasured",
                      "missing_in_import",
                      "worker_crashed",
                      "stuck_worker",
                      "not_allocated",
                      "not_selected",
                      "other"};
}

/// Why a case or a GPU was not measured. Logic reads only `code`; `message` is for display.
struct Reason {
    OpenEnum<ReasonCode> code;
    std::string message;

    bool operator==(const Reason&) const = default;
};

}  // namespace linkmeter
