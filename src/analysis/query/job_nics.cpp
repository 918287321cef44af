#include "analysis/query/job_nics.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "analysis/query/port_state.hpp"

namespace linkmeter {
namespace {

/// Returns true if `nic` has an active RDMA port or the device name of a high-speed NIC. The name
/// is needed because a topology file lists no ports, and Slingshot ports are not Linux RDMA
/// devices.
bool is_hpc_nic(const PciDevice* nic) {
    const auto has_name_prefix = [&](std::string_view prefix) {
        return std::ranges::any_of(
            nic->os_names, [&](const std::string& name) { return name.starts_with(prefix); });
    };
    constexpr std::array rdma_prefixes{"mlx",  "hfi", "qib",     "ib",   "roce",
                                       "rdma", "efa", "bnxt_re", "ionic"};
    return !list_active_rdma_ports({nic}).empty() || has_name_prefix("hsn") ||
           has_name_prefix("hsi") ||
           (nic->ports.empty() && std::ranges::any_of(rdma_prefixes, has_name_prefix));
}

/// Returns the rate of the fastest port that is up, or the PCIe link's theoretical peak if `nic`
/// lists no ports. Returns zero if the rate is unknown.
double get_nic_gigabits_per_second(const Machine& machine, const PciDevice& nic) {
    const auto* link = machine.find_uplink(nic.id);
    double max_gigabits_per_second =
        nic.ports.empty() && link != nullptr ? link->peak_bandwidth.value_or(0) * 8 : 0;
    for (const auto& port : nic.ports) {
        max_gigabits_per_second = std::max(
            max_gigabits_per_second, is_port_up(port) ? port.gigabits_per_second.value_or(0) : 0);
    }
    return max_gigabits_per_second;
}

}  // namespace

Nics select_job_nics(const Machine& machine) {
    Nics nics;
    for (const auto& nic : machine.nics) {
        if (nic.ports.empty() || std::ranges::any_of(nic.ports, is_port_up)) {
            nics.push_back(&nic);
        }
    }
    if (std::ranges::any_of(nics, is_hpc_nic)) {
        std::erase_if(nics, std::not_fn(is_hpc_nic));
    }
    double max_gigabits_per_second = 0;
    for (const auto* nic : nics) {
        max_gigabits_per_second =
            std::max(max_gigabits_per_second, get_nic_gigabits_per_second(machine, *nic));
    }
    // A NIC below 45% of the fastest NIC's rate is assumed to serve a management or storage
    // network.
    std::erase_if(nics, [&](const PciDevice* nic) {
        const double gigabits_per_second = get_nic_gigabits_per_second(machine, *nic);
        return gigabits_per_second > 0 && gigabits_per_second < 0.45 * max_gigabits_per_second;
    });
    return nics;
}

std::vector<std::string> list_active_rdma_ports(const Nics& nics) {
    std::vector<std::string> names;
    for (const auto* nic : nics) {
        for (const auto& port : nic->ports) {
            if (port.state == "active") {
                names.push_back(port.name);
            }
        }
    }
    return names;
}

}  // namespace linkmeter
