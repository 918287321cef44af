#include "analysis/inventory/node_changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/inventory/attributes.hpp"
#include "analysis/inventory/health_deltas.hpp"
#include "analysis/inventory/inventory_diff.hpp"
#include "topology/routes.hpp"
#include "util/text.hpp"
#include "util/units.hpp"
#include "util/utc_time.hpp"

namespace linkmeter {
namespace {

using ChangeDescriptions = std::vector<std::string>;

/// A component, a link, a port or an attribute.
struct InventoryItem {
    std::string description;
    /// The stable names of the components that a link or a port belongs to.
    std::vector<std::string> owner_names;
    /// False if only the presence of the item is compared.
    bool is_description_compared = true;
};

/// The key is the item's stable name, such as "the GPU at 0000:4e:00.0". Unlike a component id, a
/// stable name does not change when another component is removed.
using Inventory = std::map<std::string, InventoryItem>;
using InventoryEntry = Inventory::value_type;

/// The GPU attributes that could explain a change in bandwidth.
constexpr std::array gpu_configuration_attributes{
    AttributeId::gpu_model,        AttributeId::gpu_uuid,       AttributeId::gpu_serial,
    AttributeId::gpu_firmware,     AttributeId::gpu_link_count, AttributeId::gpu_power_limit,
    AttributeId::pcie_loaded_mode, AttributeId::iommu_mode};

/// Returns a name such as "the GPU at 0000:4e:00.0", or `component_id` if the bus id is unknown.
std::string format_stable_name(const Machine& machine, const std::string& component_id) {
    const auto format_name = [&](const char* kind, const std::string& bus_id) {
        return bus_id.empty() ? component_id : fmt::format("the {} at {}", kind, bus_id);
    };
    if (const auto* gpu = machine.find_gpu(component_id)) {
        return format_name("GPU", gpu->bus_id);
    }
    if (const auto* device = machine.find_nic_or_drive(component_id)) {
        return format_name(get_component_kind(component_id) == ComponentKind::nic ? "NIC" : "drive",
                           device->bus_id);
    }
    const auto* pcie_switch = machine.find_switch(component_id);
    return pcie_switch != nullptr ? format_name("PCIe switch", pcie_switch->bus_id) : component_id;
}

std::string format_change(const std::string& subject, const std::string& earlier_value,
                          const std::string& later_value) {
    return fmt::format("{} changed from {} to {}", subject, earlier_value, later_value);
}

/// Returns true if both machines have the mode of this PCIe link under load. A change in that mode
/// is reported by `list_configuration_changes`.
bool was_read_under_load_in_both(const Machine& machine, const Link& link,
                                 const Machine& other_machine) {
    const auto name = format_stable_name(machine, link.endpoint_b);
    return link.loaded_mode.is_known() &&
           std::ranges::any_of(other_machine.links, [&](const Link& other_link) {
               return other_link.loaded_mode.is_known() &&
                      format_stable_name(other_machine, other_link.endpoint_b) == name;
           });
}

void add_link_item(Inventory& inventory, const Machine& machine, const Link& link,
                   const Machine& other_machine) {
    if (link.kind == LinkKind::memory || link.kind == LinkKind::socket) {
        return;
    }
    const auto name_a = format_stable_name(machine, link.endpoint_a);
    const auto name_b = format_stable_name(machine, link.endpoint_b);
    if (link.kind != LinkKind::pcie) {
        inventory[fmt::format("the link between {} and {}", std::min(name_a, name_b),
                              std::max(name_a, name_b))] = {describe_link(link), {name_a, name_b}};
        return;
    }
    // The speed of an idle link is not significant, because of power saving.
    const int lane_count =
        link.loaded_mode.is_known() ? link.loaded_mode.lane_count : link.idle_mode.lane_count;
    const bool is_narrow = link.is_degraded() && lane_count < link.max_mode.lane_count &&
                           !was_read_under_load_in_both(machine, link, other_machine);
    const auto width_remark =
        is_narrow ? fmt::format(", with only {} active", format_count(lane_count, "lane")) : "";
    inventory[fmt::format("the PCIe uplink of {}", name_b)] = {
        fmt::format("{} to {}{}", describe_link(link), name_a, width_remark), {name_b}};
}

Inventory collect_hardware(const Run& run, const Machine& other_machine) {
    const auto& machine = run.machine;
    Inventory inventory;
    const auto add_component = [&](const std::string& component_id,
                                   AttributeId attribute) -> InventoryItem& {
        return inventory[format_stable_name(machine, component_id)] = {
                   get_attribute(run, attribute, component_id).text};
    };
    for (const auto& cpu : machine.packages) {
        inventory[cpu.id] = {trim_whitespace(fmt::format("{} with {} and {}", cpu.model,
                                                         format_count(cpu.core_count, "core"),
                                                         format_count(cpu.cpus.size(), "thread")))};
    }
    for (const auto& numa_node : machine.numa_nodes) {
        add_component(numa_node.id, AttributeId::numa_kind);
    }
    for (const auto& gpu : machine.gpus) {
        // `list_configuration_changes` reports a changed GPU model.
        add_component(gpu.id, AttributeId::gpu_model).is_description_compared = gpu.bus_id.empty();
    }
    for (const auto* devices : {&machine.nics, &machine.drives}) {
        for (const auto& device : *devices) {
            add_component(device.id, AttributeId::device_model);
            const auto name = format_stable_name(machine, device.id);
            for (const auto& port : device.ports) {
                const auto& gigabits_per_second = port.gigabits_per_second;
                inventory[fmt::format("port {} of {}", port.name, name)] = {
                    port.state + (gigabits_per_second
                                      ? fmt::format(" at {:g} Gb/s", *gigabits_per_second)
                                      : ""),
                    {name}};
            }
        }
    }
    for (const auto& link : machine.links) {
        add_link_item(inventory, machine, link, other_machine);
    }
    return inventory;
}

/// Omits unknown values, so that they are not reported as changes.
Inventory collect_configuration(const Run& run) {
    Inventory inventory;
    const auto add_item = [&](const std::string& name, std::string value) {
        if (!value.empty()) {
            inventory[name] = {std::move(value)};
        }
    };
    for (const auto& [version_key, version] : run.versions) {
        add_item(version_key, version);
    }
    add_item(
        fmt::format("the {}", get_attribute_descriptor(AttributeId::gpu_count).name),
        format_attribute_value(AttributeId::gpu_count, get_attribute(run, AttributeId::gpu_count)));
    for (const auto& gpu : run.machine.gpus) {
        const bool was_read_under_load =
            get_attribute(run, AttributeId::pcie_loaded_mode, gpu.id).is_known();
        for (const auto attribute : gpu_configuration_attributes) {
            const auto value = get_attribute(run, attribute, gpu.id);
            // A GPU that could not be queried has a link count of zero, which is not a change.
            if ((attribute == AttributeId::gpu_link_count && value.number == 0) ||
                (attribute == AttributeId::iommu_mode && !was_read_under_load)) {
                continue;
            }
            add_item(fmt::format("the {} of the GPU at {}",
                                 get_attribute_descriptor(attribute).name, gpu.bus_id),
                     format_attribute_value(attribute, value));
        }
    }
    return inventory;
}

/// Appends a change for each of `entries`, except for the links and ports of a component that is
/// itself in `entries`.
void add_unmatched_items(ChangeDescriptions& changes,
                         const std::vector<const InventoryEntry*>& entries,
                         const char* change_kind) {
    std::set<std::string> names;
    for (const auto* entry : entries) {
        names.insert(entry->first);
    }
    for (const auto* entry : entries) {
        const auto& [name, item] = *entry;
        if (std::ranges::none_of(item.owner_names, [&](const std::string& owner_name) {
                return names.contains(owner_name);
            })) {
            changes.push_back(fmt::format(
                "{}{} was {}", name, item.description.empty() ? "" : " (" + item.description + ")",
                change_kind));
        }
    }
}

void add_changed_items(ChangeDescriptions& changes, const InventoryDiff<InventoryEntry>& diff) {
    for (const auto& [earlier, later] : diff.matched) {
        const auto& item = later->second;
        if (item.is_description_compared && item.description != earlier->second.description) {
            changes.push_back(
                format_change(later->first, earlier->second.description, item.description));
        }
    }
}

void add_hardware_changes(ChangeDescriptions& changes, const Run& earlier, const Run& later) {
    const auto earlier_inventory = collect_hardware(earlier, later.machine);
    const auto later_inventory = collect_hardware(later, earlier.machine);
    const auto diff = diff_by_key(earlier_inventory, later_inventory, &InventoryEntry::first);
    add_unmatched_items(changes, diff.removed, "removed");
    add_unmatched_items(changes, diff.added, "added");
    add_changed_items(changes, diff);
}

void add_memory_changes(ChangeDescriptions& changes, const Machine& earlier, const Machine& later) {
    // The amount of memory that the Linux kernel reserves varies slightly between boots.
    constexpr std::size_t min_unchanged_percent = 98;
    const auto diff = diff_by_key(earlier.numa_nodes, later.numa_nodes, &NumaNode::id);
    for (const auto& [earlier_numa_node, numa_node] : diff.matched) {
        const auto [smaller_bytes, larger_bytes] =
            std::minmax(earlier_numa_node->capacity_bytes, numa_node->capacity_bytes);
        if (smaller_bytes < larger_bytes / 100 * min_unchanged_percent) {
            changes.push_back(format_change("the memory size of " + numa_node->id,
                                            format_size(earlier_numa_node->capacity_bytes),
                                            format_size(numa_node->capacity_bytes)));
        }
    }
}

void add_gpu_state_changes(ChangeDescriptions& changes, const Machine& earlier,
                           const Machine& later) {
    const auto diff = diff_by_bus_id(earlier.gpus, later.gpus);
    for (const auto& [earlier_gpu, gpu] : diff.matched) {
        if (!gpu->bus_id.empty() && earlier_gpu->state != gpu->state &&
            earlier_gpu->state != GpuState::present && gpu->state != GpuState::present) {
            const auto& reason = gpu->reason.message;
            changes.push_back(format_change(format_stable_name(later, gpu->id),
                                            get_name(earlier_gpu->state), get_name(gpu->state)) +
                              (reason.empty() ? "" : ": " + reason));
        }
    }
}

void add_new_errors(ChangeDescriptions& changes, const Run& earlier, const Run& later) {
    Run current_run{.machine = later.machine, .boot_id = later.boot_id, .health = later.health};
    for (auto& health : current_run.health) {
        health.errors_since_last_run.clear();
        health.errors_during_run.clear();
        if (health.xids) {
            std::ranges::for_each(*health.xids, [](Xid& xid) { xid.is_new = false; });
        }
    }
    add_health_deltas(current_run, {{.boot_id = earlier.boot_id, .health = earlier.health}});
    for (const auto& health : current_run.health) {
        for (const auto& [counter, increase] : health.errors_since_last_run) {
            changes.push_back(fmt::format(
                "the {} count of {} increased by {}", counter,
                format_stable_name(current_run.machine, health.component_id), increase));
        }
        for (const auto& xid : health.xids.value_or(std::vector<Xid>{})) {
            if (xid.is_new) {
                changes.push_back(fmt::format(
                    "{} logged Xid {}",
                    format_stable_name(current_run.machine, health.component_id), xid.code));
            }
        }
    }
}

}  // namespace

bool is_reverse_chronological(const Run& from, const Run& to) {
    const auto to_start_time = parse_time(to.start_time);
    return to_start_time && to_start_time < parse_time(from.start_time);
}

std::vector<std::string> list_configuration_changes(const Run& earlier, const Run& later) {
    const auto earlier_inventory = collect_configuration(earlier);
    const auto later_inventory = collect_configuration(later);
    ChangeDescriptions changes;
    add_changed_items(changes,
                      diff_by_key(earlier_inventory, later_inventory, &InventoryEntry::first));
    return changes;
}

std::vector<std::string> list_node_changes(const Run& earlier, const Run& later) {
    ChangeDescriptions changes;
    add_hardware_changes(changes, earlier, later);
    add_memory_changes(changes, earlier.machine, later.machine);
    add_gpu_state_changes(changes, earlier.machine, later.machine);
    std::ranges::move(list_configuration_changes(earlier, later), std::back_inserter(changes));
    // If `later` is in fact the older run, its lower error counts would be mistaken for a counter
    // reset followed by new errors.
    if (!is_reverse_chronological(earlier, later)) {
        add_new_errors(changes, earlier, later);
    }
    return changes;
}

}  // namespace linkmeter
