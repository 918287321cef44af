#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "reports/document/labels.hpp"
#include "reports/topology/link_queries.hpp"
#include "reports/topology/topology_labels.hpp"
#include "reports/topology/topology_report.hpp"
#include "topology/routes.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using PhraseList = std::vector<std::string>;

struct TreeEntry {
    std::string label;
    const Link* uplink = nullptr;
    std::string pci_bus_id;
    Cell description;
    std::vector<TreeEntry> children;
};

std::string join_phrases(PhraseList phrases) {
    std::erase(phrases, "");
    return join_strings(phrases, ", ");
}

std::string format_labeled_value(std::string_view label, const std::string& value) {
    return value.empty() ? "" : fmt::format("{} {}", label, value);
}

/// Describes only what differs from a healthy link with default settings.
std::string describe_link_anomalies(const Link& link) {
    PhraseList phrases;
    const auto current_mode = link.loaded_mode.is_known() ? link.loaded_mode : link.idle_mode;
    if (current_mode.is_known() && current_mode != link.max_mode) {
        phrases.push_back(fmt::format("{} at {}", link.is_degraded() ? "DEGRADED: runs" : "idles",
                                      describe_link(LinkKind::pcie, current_mode)));
    }
    if (link.device_max_mode.is_known() && link.device_max_mode != link.max_mode) {
        phrases.push_back("device supports " + describe_link(LinkKind::pcie, link.device_max_mode) +
                          " in a faster slot");
    }
    for (const auto& [kind, count] : link.error_counts) {
        phrases.push_back(count > 0 ? format_count(count, kind + " error") : "");
    }
    phrases.push_back(format_labeled_value("slot", link.slot_name));
    phrases.emplace_back(link.has_acs_redirect.value_or(false) ? "ACS redirect enabled" : "");
    return join_phrases(phrases);
}

class ComponentTreeBuilder {
public:
    explicit ComponentTreeBuilder(const Machine& machine) : machine_(&machine) {}

    [[nodiscard]] std::vector<TreeEntry> build_roots() const {
        std::vector<TreeEntry> roots;
        roots.reserve(machine_->packages.size());
        for (const auto& package : machine_->packages) {
            roots.push_back(build_package_entry(package));
        }
        std::ranges::move(build_memory_entries(""), std::back_inserter(roots));
        for (const auto& switch_device : machine_->switches) {
            if (switch_device.kind == SwitchKind::host_bridge) {
                roots.push_back({.label = switch_device.id,
                                 .description = describe_switch_kind(switch_device.kind),
                                 .children = build_pcie_entries(switch_device.id)});
            }
        }
        return roots;
    }

private:
    [[nodiscard]] TreeEntry build_package_entry(const Package& package) const {
        const int thread_count = package.cpus.size();
        PhraseList caches;
        for (const auto& cache : package.caches) {
            caches.push_back(fmt::format("L{} {} x {}", cache.level, cache.instance_count,
                                         format_size(cache.instance_bytes)));
        }
        TreeEntry entry{
            .label = package.id,
            .description = join_phrases({package.model, describe_cores(package),
                                         package.core_count > 0 && thread_count > package.core_count
                                             ? format_count(thread_count, "thread")
                                             : ""})};
        if (!caches.empty()) {
            entry.children.push_back({.label = "caches", .description = join_phrases(caches)});
        }
        std::ranges::move(build_memory_entries(package.id), std::back_inserter(entry.children));
        std::ranges::move(build_pcie_entries(package.id), std::back_inserter(entry.children));
        return entry;
    }

    [[nodiscard]] std::string get_parent_id(const NumaNode& numa_node) const {
        if (numa_node.kind != NumaKind::gpu) {
            return numa_node.package_id;
        }
        for (const auto& link : machine_->links) {
            if (link.endpoint_b == numa_node.id && machine_->find_gpu(link.endpoint_a) != nullptr) {
                return link.endpoint_a;
            }
        }
        return numa_node.package_id;
    }

    /// Merges adjacent NUMA nodes with the same description into one entry. A Grace CPU, for
    /// example, has 32 NUMA nodes without CPUs or memory.
    [[nodiscard]] std::vector<TreeEntry> build_memory_entries(const std::string& parent_id) const {
        std::vector<TreeEntry> entries;
        PhraseList merged_ids;
        std::string previous_description;
        for (const auto& numa_node : machine_->numa_nodes) {
            if (get_parent_id(numa_node) != parent_id) {
                continue;
            }
            const auto description =
                join_phrases({describe_numa_memory(numa_node),
                              format_labeled_value("CPUs", to_string(numa_node.cpus)),
                              numa_node.is_allowed || numa_node.kind == NumaKind::gpu
                                  ? ""
                                  : "not allocated to this job"});
            if (std::exchange(previous_description, description) != description) {
                entries.emplace_back();
                merged_ids.clear();
            }
            merged_ids.push_back(numa_node.id);
            entries.back().label = format_id_range(merged_ids);
            entries.back().description = (merged_ids.size() > 1 ? "each " : "") + description;
        }
        return entries;
    }

    void fill_gpu_entry(TreeEntry& entry, const Gpu& gpu) const {
        entry.pci_bus_id = gpu.bus_id;
        const auto* host_link = find_host_link(*machine_, gpu.id);
        entry.description =
            join_phrases({gpu.name, gpu.memory_bytes > 0 ? format_size(gpu.memory_bytes) : "",
                          describe_numa_affinity(*machine_, gpu.numa_node_ids),
                          host_link != nullptr ? "H2D/D2H over " + describe_link(*host_link) : "",
                          format_labeled_value("used by", gpu.process_description),
                          format_labeled_value(get_name(gpu.state) + ":", gpu.reason.message),
                          gpu.telemetry_error == gpu.reason.message ? "" : gpu.telemetry_error});
        entry.description.style = gpu.state == GpuState::broken ? TextStyle::bad : TextStyle::plain;
        entry.children = build_memory_entries(gpu.id);
        for (const auto& partition : gpu.partitions) {
            entry.children.push_back(
                {.label = "partition",
                 .description = join_phrases(
                     {partition.name,
                      partition.memory_bytes > 0 ? format_size(partition.memory_bytes) : "",
                      format_labeled_value("used by", partition.process_description)})});
        }
    }

    void fill_device_entry(TreeEntry& entry, const PciDevice& device) const {
        constexpr std::size_t max_name_count = 4;
        PhraseList names = device.ports.empty() ? device.os_names : PhraseList{};
        for (const auto& port : device.ports) {
            names.push_back(trim_whitespace(fmt::format(
                "{} {} {}", port.name, port.state,
                port.gigabits_per_second ? fmt::format("{} Gb/s", *port.gigabits_per_second)
                                         : "")));
        }
        if (const auto count = names.size(); count > max_name_count) {
            names.resize(max_name_count);
            names.back() = fmt::format("{} more", count - max_name_count + 1);
        }
        entry.pci_bus_id = device.bus_id;
        entry.description = join_phrases({device.name, join_phrases(names),
                                          describe_numa_affinity(*machine_, device.numa_node_ids)});
    }

    [[nodiscard]] TreeEntry build_pcie_entry(const Link& link) const {
        TreeEntry entry{.label = link.endpoint_b, .uplink = &link};
        if (const auto* gpu = machine_->find_gpu(link.endpoint_b)) {
            fill_gpu_entry(entry, *gpu);
        } else if (const auto* device = machine_->find_nic_or_drive(link.endpoint_b)) {
            fill_device_entry(entry, *device);
        } else {
            entry.pci_bus_id = machine_->find_switch(link.endpoint_b)->bus_id;
            entry.children = build_pcie_entries(link.endpoint_b);
        }
        entry.description.text =
            join_phrases({entry.description.text, describe_link_anomalies(link)});
        entry.description.style = link.is_degraded() ? TextStyle::bad : entry.description.style;
        return entry;
    }

    /// Returns true if the links lead to two NICs or drives that differ only in their identifiers,
    /// and neither link is degraded.
    [[nodiscard]] bool can_merge_devices(const Link& first_link, const Link& next_link) const {
        const auto* first_device = machine_->find_nic_or_drive(first_link.endpoint_b);
        const auto* next_device = machine_->find_nic_or_drive(next_link.endpoint_b);
        const auto strip_identifiers = [](Link link) {
            link.endpoint_b = link.port_bus_id = link.slot_name = "";
            return link;
        };
        return first_device != nullptr && next_device != nullptr &&
               first_device->name == next_device->name &&
               first_device->numa_node_ids == next_device->numa_node_ids &&
               !first_link.is_degraded() &&
               strip_identifiers(first_link) == strip_identifiers(next_link) &&
               std::ranges::equal(first_device->ports, next_device->ports,
                                  [](const NicPort& first_port, const NicPort& next_port) {
                                      return first_port.state == next_port.state &&
                                             first_port.gigabits_per_second ==
                                                 next_port.gigabits_per_second;
                                  });
    }

    [[nodiscard]] std::vector<TreeEntry> build_pcie_entries(const std::string& parent_id) const {
        constexpr std::ptrdiff_t min_merged_count = 4;
        const auto links = get_pcie_children(*machine_, parent_id);
        std::vector<TreeEntry> entries;
        for (auto range_begin = links.begin(); range_begin != links.end();) {
            const auto range_end = std::find_if_not(
                range_begin, links.end(),
                [&](const Link* link) { return can_merge_devices(**range_begin, *link); });
            if (range_end - range_begin < min_merged_count) {
                entries.push_back(build_pcie_entry(**range_begin++));
                continue;
            }
            PhraseList device_ids;
            std::transform(range_begin, range_end, std::back_inserter(device_ids),
                           [](auto* link) { return link->endpoint_b; });
            const auto& device = *machine_->find_nic_or_drive(device_ids.front());
            entries.push_back({.label = format_id_range(device_ids),
                               .uplink = *range_begin,
                               .pci_bus_id = device.bus_id,
                               .description = join_phrases(
                                   {fmt::format("{} x {}", device_ids.size(), device.name),
                                    describe_numa_affinity(*machine_, device.numa_node_ids)})});
            range_begin = range_end;
        }
        return entries;
    }

    const Machine* machine_;
};

void add_tree_rows(Table& table, const TreeEntry& entry, const std::string& prefix,
                   const std::string& child_prefix) {
    const auto* link = entry.uplink;
    table.rows.push_back(
        {{prefix + entry.label, prefix.empty() ? TextStyle::strong : TextStyle::plain},
         link != nullptr ? describe_link(*link) : "",
         link != nullptr ? format_link_peak(*link) : "",
         {entry.pci_bus_id, TextStyle::faint},
         entry.description});
    for (const auto& child : entry.children) {
        const bool is_last_child = &child == &entry.children.back();
        add_tree_rows(table, child, child_prefix + (is_last_child ? "└ " : "├ "),
                      child_prefix + (is_last_child ? "  " : "│ "));
    }
}

std::vector<Cell> build_tree_notes(const Run& run) {
    std::vector<Cell> notes;
    std::map<std::string, PhraseList> gpu_ids_by_iommu_mode;
    for (const auto& gpu : run.machine.gpus) {
        if (const auto* link = run.machine.find_uplink(gpu.id);
            link != nullptr && !link->iommu_mode.empty()) {
            gpu_ids_by_iommu_mode[link->iommu_mode].push_back(gpu.id);
        }
    }
    notes.reserve(gpu_ids_by_iommu_mode.size());
    for (const auto& [mode, gpu_ids] : gpu_ids_by_iommu_mode) {
        notes.emplace_back(fmt::format("IOMMU for {}: {}.", format_id_range(gpu_ids), mode),
                           TextStyle::faint);
    }
    if (std::ranges::any_of(run.machine.links, [](const Link& link) {
            return link.kind == LinkKind::pcie && link.origin == LinkOrigin::file;
        })) {
        notes.emplace_back(
            "PCIe speeds are those at the time of export. Switch link speeds in a file are "
            "unreliable and are ignored.",
            TextStyle::faint);
    }
    for (const auto& note : run.notes) {
        notes.emplace_back(note, TextStyle::warning);
    }
    return notes;
}

/// Lists packages, memory and the PCIe tree, one component per row, merging identical components.
Section build_tree_section(const Run& run) {
    Section section{.title = format_node_title(run),
                    .subtitle = describe_inventory(run.machine),
                    .table = {.columns = {{"", Align::left},
                                          {"link", Align::left},
                                          {"GB/s"},
                                          {"bus id", Align::left},
                                          {"", Align::left}}},
                    .notes = build_tree_notes(run)};
    for (const auto& root : ComponentTreeBuilder(run.machine).build_roots()) {
        add_tree_rows(section.table, root, "", "");
    }
    if (run.machine.gpus.empty() && run.machine.nics.empty() && run.machine.drives.empty()) {
        section.table.columns = make_key_value_table().columns;
        for (auto& row : section.table.rows) {
            row = {row.front(), row.back()};
        }
    }
    return section;
}

}  // namespace

Document build_topology_document(const Run& run) {
    Document document{build_tree_section(run)};
    append_sections(document, build_gpu_link_list(run.machine));
    append_sections(document, build_route_matrix(run.machine));
    return document;
}

}  // namespace linkmeter
