#include "analysis/evaluation/fault_localization.hpp"

#include <algorithm>
#include <map>

#include "analysis/query/component_labels.hpp"

namespace linkmeter {

FaultDomain make_link_domain(FaultDomain::Kind kind, const std::string& first_id,
                             const std::string& second_id) {
    // Compares lengths first, so that gpu2 precedes gpu10.
    const bool is_ordered =
        std::pair(first_id.size(), first_id) < std::pair(second_id.size(), second_id);
    return {kind, is_ordered ? std::vector{first_id, second_id} : std::vector{second_id, first_id}};
}

FaultDomain get_fault_domain(const Machine& machine, const Link& link) {
    using enum FaultDomain::Kind;
    switch (link.kind) {
        case LinkKind::pcie:
            return {pcie, {link.endpoint_b}};
        case LinkKind::memory:
            return {memory, {link.endpoint_b}};
        case LinkKind::socket:
            return make_link_domain(socket, link.endpoint_a, link.endpoint_b);
        default:
            break;
    }
    const bool is_gpu_at_a = machine.find_gpu(link.endpoint_a) != nullptr;
    if (is_gpu_at_a && machine.find_gpu(link.endpoint_b) != nullptr) {
        return make_link_domain(fabric, link.endpoint_a, link.endpoint_b);
    }
    const auto& gpu_id = is_gpu_at_a ? link.endpoint_a : link.endpoint_b;
    return {machine.find_package(link.get_other_endpoint(gpu_id)) != nullptr ? host_link : fabric,
            {gpu_id}};
}

std::vector<std::string> RootCause::get_component_ids() const {
    std::vector<std::string> component_ids;
    for (const auto& domain : domains) {
        for (const auto& id : domain.component_ids) {
            if (std::ranges::count(component_ids, id) == 0) {
                component_ids.push_back(id);
            }
        }
    }
    return component_ids;
}

std::string RootCause::format_components(const Machine& machine) const {
    return format_component_labels(machine, get_component_ids(),
                                   domains.size() > 1 ? " or " : " and ");
}

std::vector<RootCause> localize_faults(
    const std::vector<std::set<FaultDomain>>& candidates_by_symptom) {
    std::vector<RootCause> root_causes;
    std::vector<bool> is_explained(candidates_by_symptom.size());
    for (;;) {
        std::map<FaultDomain, std::vector<std::size_t>> symptoms_by_domain;
        std::set<FaultDomain> sole_candidates;
        for (std::size_t symptom_index = 0; symptom_index < candidates_by_symptom.size();
             ++symptom_index) {
            if (is_explained[symptom_index]) {
                continue;
            }
            for (const auto& domain : candidates_by_symptom[symptom_index]) {
                symptoms_by_domain[domain].push_back(symptom_index);
                if (candidates_by_symptom[symptom_index].size() == 1) {
                    sole_candidates.insert(domain);
                }
            }
        }
        if (symptoms_by_domain.empty()) {
            return root_causes;
        }
        const auto best_entry =
            std::ranges::max_element(symptoms_by_domain, {}, [&](const auto& entry) {
                return std::pair(sole_candidates.contains(entry.first), entry.second.size());
            });
        RootCause root_cause{.symptom_indices = best_entry->second};
        for (const auto& [domain, symptom_indices] : symptoms_by_domain) {
            if (symptom_indices == root_cause.symptom_indices) {
                root_cause.domains.push_back(domain);
            }
        }
        for (const auto symptom_index : root_cause.symptom_indices) {
            is_explained[symptom_index] = true;
        }
        root_causes.push_back(std::move(root_cause));
    }
}

}  // namespace linkmeter
