#include "analysis/query/component_labels.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace linkmeter {

std::string find_component_bus_id(const Machine& machine, const std::string& component_id) {
    std::string bus_id;
    visit_pci_components(machine, [&](const auto& id, const auto& component_bus_id) {
        bus_id = id == component_id ? component_bus_id : bus_id;
    });
    return bus_id;
}

std::string format_component_label(const Machine& machine, const std::string& component_id) {
    const auto bus_id = find_component_bus_id(machine, component_id);
    return bus_id.empty() ? component_id : component_id + " (" + bus_id + ")";
}

std::string format_component_labels(const Machine& machine,
                                    const std::vector<std::string>& component_ids,
                                    const std::string& separator) {
    auto labels = component_ids;
    if (labels.size() <= 2) {
        std::ranges::transform(component_ids, labels.begin(),
                               [&](const auto& id) { return format_component_label(machine, id); });
    }
    return join_strings(labels, separator);
}

}  // namespace linkmeter
