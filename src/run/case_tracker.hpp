#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "model/run.hpp"
#include "probes/case.hpp"

namespace linkmeter {

/// Tracks which cases of a plan are pending, and holds the results of the completed cases.
class CaseTracker {
public:
    explicit CaseTracker(Cases cases);

    [[nodiscard]] const Case& get_case(std::size_t case_index) const {
        return cases_.at(case_index);
    }
    [[nodiscard]] std::size_t get_case_count() const { return cases_.size(); }
    /// Returns the indices of the pending cases that require the given XNACK mode.
    [[nodiscard]] std::vector<std::size_t> list_pending_cases(
        std::optional<bool> is_xnack_enabled) const;
    /// Returns the pending cases that have the same XNACK mode as the first pending case.
    [[nodiscard]] std::vector<std::size_t> get_next_batch() const;

    void complete_case(std::size_t case_index, std::vector<Result> results);
    /// Completes a pending case without measurements.
    void abort_case(std::size_t case_index, Status status, const Reason& reason,
                    bool is_stalled = false);
    /// Aborts every pending case that uses all of `gpu_ids`. An empty list matches every case.
    void abort_cases_using_gpus(const std::vector<std::string>& gpu_ids, Status status,
                                const Reason& reason);

    [[nodiscard]] std::vector<Result> collect_results() const;

private:
    Cases cases_;
    std::set<std::size_t> pending_indices_;
};

}  // namespace linkmeter
