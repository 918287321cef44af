#include "reports/topology/topology_labels.hpp"

#include <algorithm>
#include <array>

#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {

std::string format_id_range(const std::vector<std::string>& component_ids) {
    if (component_ids.empty()) {
        return "";
    }
    const auto prefix =
        component_ids.front().substr(0, component_ids.front().find_first_of("0123456789"));
    CpuSet numbers;
    for (const auto& component_id : component_ids) {
        const auto number = component_id.starts_with(prefix)
                                ? parse_number<int>(component_id.substr(prefix.size()))
                                : std::nullopt;
        if (!number) {
            return join_strings(component_ids, ", ");
        }
        numbers.ids.push_back(*number);
    }
    std::ranges::sort(numbers.ids);
    return prefix + to_string(numbers);
}

std::string format_link_peak(std::optional<double> peak, bool is_inferred) {
    if (!peak) {
        return "?";
    }
    auto text = format_value(*peak);
    if (text.ends_with(".0")) {
        text.resize(text.size() - 2);
    }
    return (is_inferred ? "~" : "") + text;
}

std::string format_link_peak(const Link& link) {
    return format_link_peak(link.peak_bandwidth, link.origin == LinkOrigin::inferred);
}

std::string describe_numa_memory(const NumaNode& numa_node) {
    constexpr std::array kinds{"DRAM", "HBM", "GPU memory", "CXL", "NVM", "no memory"};
    const std::string kind = kinds.at(static_cast<std::size_t>(numa_node.kind));
    return numa_node.capacity_bytes > 0 ? format_size(numa_node.capacity_bytes) + " " + kind : kind;
}

std::string describe_cores(const Package& package) {
    return package.core_count > 0 ? format_count(package.core_count, "core")
                                  : format_count(package.cpus.size(), "thread");
}

std::string describe_switch_kind(SwitchKind kind) {
    constexpr std::array kinds{"PCIe switch", "NVSwitch fabric", "GPU links, wiring unknown",
                               "PCI root, socket unknown"};
    return kinds.at(static_cast<std::size_t>(kind));
}

std::string describe_inventory(const Machine& machine) {
    const auto core_count = static_cast<std::size_t>(machine.count_cores());
    const auto bytes = machine.get_host_memory_bytes();
    std::vector<std::string> phrases;
    const auto add_count = [&](std::size_t count, std::string_view noun) {
        if (count > 0) {
            phrases.push_back(format_count(count, noun));
        }
    };
    add_count(machine.packages.size(), "CPU");
    add_count(core_count, "core");
    add_count(machine.numa_nodes.size(), "NUMA node");
    if (bytes > 0) {
        phrases.push_back(format_size(bytes));
    }
    phrases.push_back(machine.gpus.empty() ? "no GPU" : format_count(machine.gpus.size(), "GPU"));
    add_count(machine.nics.size(), "NIC");
    add_count(machine.drives.size(), "NVMe drive");
    return join_strings(phrases, ", ");
}

std::string describe_numa_affinity(const Machine& machine,
                                   const std::vector<std::string>& local_numa_node_ids) {
    const auto* first_numa_node =
        local_numa_node_ids.empty() ? nullptr : machine.find_numa_node(local_numa_node_ids.front());
    const bool has_other_numa_node =
        first_numa_node != nullptr &&
        std::ranges::any_of(machine.numa_nodes, [&](const NumaNode& numa_node) {
            return numa_node.package_id == first_numa_node->package_id && !numa_node.cpus.empty() &&
                   std::ranges::count(local_numa_node_ids, numa_node.id) == 0;
        });
    return has_other_numa_node ? "near " + format_id_range(local_numa_node_ids) : "";
}

}  // namespace linkmeter
