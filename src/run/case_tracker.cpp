#include "run/case_tracker.hpp"

#include <algorithm>
#include <utility>

namespace linkmeter {

CaseTracker::CaseTracker(Cases cases) : cases_(std::move(cases)) {
    for (std::size_t case_index = 0; case_index < cases_.size(); ++case_index) {
        if (cases_[case_index].measure_results) {
            pending_indices_.insert(case_index);
        }
    }
}

std::vector<std::size_t> CaseTracker::list_pending_cases(
    std::optional<bool> is_xnack_enabled) const {
    std::vector<std::size_t> case_indices;
    std::ranges::copy_if(pending_indices_, std::back_inserter(case_indices),
                         [&](std::size_t case_index) {
                             return cases_[case_index].is_xnack_enabled == is_xnack_enabled;
                         });
    return case_indices;
}

std::vector<std::size_t> CaseTracker::get_next_batch() const {
    return pending_indices_.empty()
               ? std::vector<std::size_t>{}
               : list_pending_cases(cases_[*pending_indices_.begin()].is_xnack_enabled);
}

void CaseTracker::complete_case(std::size_t case_index, std::vector<Result> results) {
    cases_.at(case_index).results = std::move(results);
    pending_indices_.erase(case_index);
}

void CaseTracker::abort_case(std::size_t case_index, Status status, const Reason& reason,
                             bool is_stalled) {
    if (pending_indices_.erase(case_index) == 0) {
        return;
    }
    for (auto& result : cases_[case_index].results) {
        mark_unmeasured(result, status, reason);
        result.is_stalled = is_stalled;
    }
}

void CaseTracker::abort_cases_using_gpus(const std::vector<std::string>& gpu_ids, Status status,
                                         const Reason& reason) {
    for (const auto case_index : std::set(pending_indices_)) {
        if (std::ranges::all_of(gpu_ids, [&](const std::string& gpu_id) {
                return std::ranges::count(cases_[case_index].gpu_ids, gpu_id) > 0;
            })) {
            abort_case(case_index, status, reason);
        }
    }
}

std::vector<Result> CaseTracker::collect_results() const {
    std::vector<Result> results;
    for (const auto& planned_case : cases_) {
        results.insert(results.end(), planned_case.results.begin(), planned_case.results.end());
    }
    return results;
}

}  // namespace linkmeter
