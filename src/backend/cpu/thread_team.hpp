#pragma once

#include <memory>

#include "backend/cpu/cpu.hpp"

namespace linkmeter {

double get_steady_seconds();

/// Busy-waits to avoid wake-up latency, then yields, because the awaited thread may share the CPU.
class SpinWait {
public:
    void wait_one_iteration();

private:
    int spin_count_ = 0;
};

std::unique_ptr<ThreadTeam> make_thread_team(Placement& placement, const CpuSet& cpus);

}  // namespace linkmeter
