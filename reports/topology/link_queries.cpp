#include "reports/topology/link_queries.hpp"

#include <algorithm>

namespace linkmeter {

bool is_gpu_link(const Link& link) {
    return link.kind == LinkKind::nvlink || link.kind == LinkKind::c2c ||
           link.kind == LinkKind::xgmi;
}

const Link* find_host_link(const Machine& machine, const std::string& gpu_id) {
    const auto found = std::ranges::find_if(machine.links, [&](const Link& link) {
        return is_gpu_link(link) && link.endpoint_b == gpu_id &&
               machine.find_package(link.endpoint_a) != nullptr;
    });
    return found == machine.links.end() ? nullptr : &*found;
}

std::vector<const Link*> get_pcie_children(const Machine& machine, const std::string& parent_id) {
    std::vector<const Link*> child_links;
    for (const auto& link : machine.links) {
        if (link.kind != LinkKind::pcie || link.endpoint_a != parent_id ||
            machine.find_uplink(link.endpoint_b) != &link) {
            continue;
        }
        const auto* switch_device = machine.find_switch(link.endpoint_b);
        if (switch_device != nullptr ? switch_device->kind == SwitchKind::pcie &&
                                           machine.find_package(link.endpoint_b) == nullptr
                                     : machine.find_gpu(link.endpoint_b) != nullptr ||
                                           machine.find_nic_or_drive(link.endpoint_b) != nullptr) {
            child_links.push_back(&link);
        }
    }
    return child_links;
}

}  // namespace linkmeter
