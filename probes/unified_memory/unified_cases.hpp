#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "measure/unified_buffer.hpp"
#include "probes/case.hpp"

// Declarations shared by the cases of the unified_memory probe.

namespace linkmeter {

enum class PagingMode : std::uint8_t { demand, prefetch };

/// The two processors that share unified memory, and the XNACK mode. `host_or_peer_id` is a NUMA
/// node id for the CPU, or the id of a second GPU.
struct UnifiedEndpoints {
    std::string host_or_peer_id;
    std::string gpu_id;
    std::optional<bool> is_xnack_enabled;

    [[nodiscard]] std::vector<std::string> list_gpu_ids() const;
    /// Makes a case on these endpoints, and sets the probe name and XNACK setting of its results.
    [[nodiscard]] Case make_case(std::vector<Result> results,
                                 decltype(Case::measure_results) measure_results) const;
};

enum class MigrationDirection : std::uint8_t { to_gpu, from_gpu, bidirectional };

struct MigrationConfig {
    UnifiedEndpoints endpoints;
    MigrationDirection direction = MigrationDirection::to_gpu;
    PagingMode paging_mode = PagingMode::demand;
    std::size_t bytes = 0;
    Backing backing = Backing::managed;
    std::optional<MemoryAdvice> advice;
    /// The number of CPU threads that fault pages back to the host.
    int thread_count = 1;
};

Case make_migration_case(const MigrationConfig& migration);
/// A case that measures the latency of a page fault on the GPU and of a page fault on the CPU.
Case make_fault_latency_case(const UnifiedEndpoints& endpoints);
/// A case in which the two endpoints alternately read and write one page.
Case make_ping_pong_case(const UnifiedEndpoints& endpoints);

enum class Strategy : std::uint8_t { pageable, staged, pinned, zero_copy, demand, prefetch };
constexpr auto get_enum_names(Strategy /*tag*/) {
    return std::array{"pageable", "staged", "pinned", "zero_copy", "demand", "prefetch"};
}

/// A case that measures the end-to-end time to write `bytes` with one CPU thread and read them in a
/// kernel, with one result per strategy and reuse count (number of reads). If `uses_new_buffers` is
/// true, the time includes allocation and release. The samples of `strategies` are interleaved, so
/// that a change in launch overhead over time affects all strategies equally.
Case make_strategy_case(const UnifiedEndpoints& endpoints, const std::vector<Strategy>& strategies,
                        bool uses_new_buffers, std::size_t bytes,
                        const std::vector<int>& reuse_counts);

}  // namespace linkmeter
