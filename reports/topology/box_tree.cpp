#include <algorithm>
#include <map>

#include "reports/topology/diagram_layout.hpp"
#include "reports/topology/link_queries.hpp"
#include "reports/topology/topology_labels.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Wraps to at most three lines. The renderer truncates lines that are still too long.
std::vector<std::string> wrap_gpu_name(const std::string& name) {
    constexpr std::size_t max_line_length = 16;
    std::vector<std::string> lines{name};
    while (lines.size() < 3 && lines.back().size() > max_line_length) {
        const auto last_line = lines.back();
        const auto break_index = last_line.find_last_of(" -", max_line_length);
        if (break_index == std::string::npos) {
            break;
        }
        lines.back() = last_line.substr(0, break_index);
        lines.push_back(last_line.substr(break_index + 1));
    }
    return lines;
}

class BoxTreeBuilder {
public:
    explicit BoxTreeBuilder(const Machine& machine) : machine_(&machine) {}

    [[nodiscard]] BoxTree build_package_tree(const Package& package) const {
        BoxTree tree{.box = {.component_ids = {package.id},
                             .role = BoxRole::cpu,
                             .lines = {package.id + ", " + describe_cores(package), package.model}},
                     .children_above = build_memory_trees(package.id)};
        for (const auto& gpu : machine_->gpus) {
            if (const auto* link = find_host_link(*machine_, gpu.id);
                link != nullptr && link->endpoint_a == package.id) {
                tree.children_below.push_back(build_gpu_tree(gpu, *link));
            }
        }
        add_pcie_children(tree, tree.children_above);
        return tree;
    }

    [[nodiscard]] BoxTree build_switch_tree(const Switch& switch_device, const Link* uplink) const {
        BoxTree tree{.box = {.component_ids = {switch_device.id},
                             .role = BoxRole::switch_device,
                             .lines = {switch_device.id}}};
        if (uplink != nullptr) {
            tree.parent_links.push_back(uplink);
        } else {
            tree.box.lines.push_back(describe_switch_kind(switch_device.kind));
        }
        add_pcie_children(tree, tree.children_below);
        return tree;
    }

private:
    /// Builds one box per NUMA node of the package, or one box per memory kind if the package has
    /// more than `max_box_count` NUMA nodes.
    [[nodiscard]] std::vector<BoxTree> build_memory_trees(const std::string& package_id) const {
        constexpr std::size_t max_box_count = 4;
        std::vector<std::pair<const NumaNode*, const Link*>> numa_node_links;
        for (const auto& numa_node : machine_->numa_nodes) {
            const auto link = std::ranges::find(machine_->links, numa_node.id, &Link::endpoint_b);
            if (link != machine_->links.end() && link->endpoint_a == package_id &&
                numa_node.kind != NumaKind::empty) {
                numa_node_links.emplace_back(&numa_node, &*link);
            }
        }
        std::map<int, BoxTree> trees_by_key;
        std::map<int, std::size_t> bytes_by_key;
        for (const auto& [numa_node, link] : numa_node_links) {
            const int key = numa_node_links.size() > max_box_count
                                ? static_cast<int>(numa_node->kind)
                                : numa_node->get_os_index();
            auto& tree = trees_by_key[key];
            bytes_by_key[key] += numa_node->capacity_bytes;
            tree.parent_links.push_back(link);
            tree.box.component_ids.push_back(numa_node->id);
            tree.box.role = BoxRole::memory;
            tree.box.lines = {format_id_range(tree.box.component_ids),
                              describe_numa_memory({.kind = numa_node->kind}),
                              bytes_by_key[key] > 0 ? format_size(bytes_by_key[key]) : ""};
        }
        std::vector<BoxTree> memory_trees;
        memory_trees.reserve(trees_by_key.size());
        for (auto& [key, tree] : trees_by_key) {
            memory_trees.push_back(std::move(tree));
        }
        return memory_trees;
    }

    [[nodiscard]] BoxTree build_gpu_tree(const Gpu& gpu, const Link& link) const {
        Box box{.component_ids = {gpu.id},
                .role = BoxRole::gpu,
                .lines = wrap_gpu_name(gpu.name),
                .is_faulty = gpu.state == GpuState::broken};
        box.lines.insert(box.lines.begin(), gpu.id);
        box.lines.push_back(gpu.bus_id);
        box.lines.push_back(describe_numa_affinity(*machine_, gpu.numa_node_ids));
        std::erase(box.lines, "");
        if (!gpu.partitions.empty()) {
            box.lines.push_back(format_count(gpu.partitions.size(), "partition"));
        }
        return {.box = box, .parent_links = {&link}};
    }

    /// Returns the links to all devices at or below `link`, except GPUs with a non-PCIe host link.
    [[nodiscard]] std::vector<const Link*> collect_leaf_links(const Link* link) const {
        if (machine_->find_switch(link->endpoint_b) == nullptr) {
            return find_host_link(*machine_, link->endpoint_b) == nullptr
                       ? std::vector{link}
                       : std::vector<const Link*>{};
        }
        std::vector<const Link*> leaf_links;
        for (const auto* child_link : get_pcie_children(*machine_, link->endpoint_b)) {
            std::ranges::copy(collect_leaf_links(child_link), std::back_inserter(leaf_links));
        }
        return leaf_links;
    }

    /// Builds one box for several NICs or drives. The box's edge shows the fastest of `links`.
    [[nodiscard]] BoxTree build_device_tree(std::vector<const Link*> links, bool are_nics) const {
        std::ranges::sort(links, {}, [](const Link* link) {
            return std::pair(-link->peak_bandwidth.value_or(0), link);
        });
        BoxTree tree{.parent_links = links};
        for (const auto* link : links) {
            tree.box.component_ids.push_back(link->endpoint_b);
        }
        const auto& names = machine_->find_nic_or_drive(links.front()->endpoint_b)->os_names;
        tree.box.lines = {format_id_range(tree.box.component_ids),
                          links.size() > 1 ? format_count(links.size(), are_nics ? "NIC" : "drive")
                          : names.empty()  ? (are_nics ? "NIC" : "drive")
                                           : names.back()};
        return tree;
    }

    /// Adds the GPUs below `parent`, and the switches that lead to a GPU, as children of `parent`.
    /// The remaining NICs become one box in `device_trees`, and so do the remaining drives.
    void add_pcie_children(BoxTree& parent, std::vector<BoxTree>& device_trees) const {
        std::vector<const Link*> nic_links;
        std::vector<const Link*> drive_links;
        for (const auto* child_link :
             get_pcie_children(*machine_, parent.box.component_ids.front())) {
            const auto leaf_links = collect_leaf_links(child_link);
            if (std::ranges::none_of(leaf_links, [&](auto* leaf_link) {
                    return machine_->find_gpu(leaf_link->endpoint_b);
                })) {
                for (const auto* leaf_link : leaf_links) {
                    const bool is_nic = std::ranges::count(machine_->nics, leaf_link->endpoint_b,
                                                           &PciDevice::id) > 0;
                    (is_nic ? nic_links : drive_links).push_back(leaf_link);
                }
            } else if (const auto* gpu = machine_->find_gpu(child_link->endpoint_b)) {
                parent.children_below.push_back(build_gpu_tree(*gpu, *child_link));
            } else {
                parent.children_below.push_back(
                    build_switch_tree(*machine_->find_switch(child_link->endpoint_b), child_link));
            }
        }
        if (!nic_links.empty()) {
            device_trees.push_back(build_device_tree(nic_links, true));
        }
        if (!drive_links.empty()) {
            device_trees.push_back(build_device_tree(drive_links, false));
        }
    }

    const Machine* machine_;
};

}  // namespace

std::vector<BoxTree> build_box_trees(const Machine& machine) {
    const BoxTreeBuilder builder(machine);
    std::vector<BoxTree> roots;
    roots.reserve(machine.packages.size());
    for (const auto& package : machine.packages) {
        roots.push_back(builder.build_package_tree(package));
    }
    for (const auto& switch_device : machine.switches) {
        if (switch_device.kind == SwitchKind::host_bridge) {
            roots.push_back(builder.build_switch_tree(switch_device, nullptr));
        }
    }
    return roots;
}

}  // namespace linkmeter
