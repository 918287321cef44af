#include "analysis/compare/node_comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace linkmeter {
namespace {

/// Elides the middle, because names may differ in the prefix or the suffix.
std::string shorten_name(const std::string& name) {
    constexpr std::size_t kept_length = 12;
    if (name.size() <= 2 * kept_length + 3) {
        return name;
    }
    const auto find_character_start = [&](std::size_t offset) {
        while (offset > 0 && (static_cast<unsigned char>(name[offset]) & 0xC0U) == 0x80) {
            --offset;
        }
        return offset;
    };
    return name.substr(0, find_character_start(kept_length)) + "..." +
           name.substr(find_character_start(name.size() - kept_length));
}

std::vector<std::string> make_unique_names(const std::vector<NodeDescription>& nodes) {
    std::vector<std::string> node_names(nodes.size());
    const auto rename_duplicates = [&](const auto& get_name) {
        const auto previous_names = node_names;
        for (std::size_t i = 0; i < node_names.size(); ++i) {
            if (previous_names[i].empty() ||
                std::ranges::count(previous_names, previous_names[i]) > 1) {
                node_names[i] = shorten_name(get_name(i));
            }
        }
    };
    rename_duplicates([&](std::size_t i) { return nodes[i].run.host_name; });
    const auto get_path = [&](std::size_t i) { return std::filesystem::path(nodes[i].argument); };
    rename_duplicates([&](std::size_t i) { return get_path(i).stem().string(); });
    rename_duplicates([&](std::size_t i) {
        return (get_path(i).parent_path().filename() / get_path(i).stem()).string();
    });

    rename_duplicates([&](std::size_t i) { return fmt::format("{} #{}", node_names[i], i + 1); });
    return node_names;
}

std::vector<ComparisonRow> build_comparison_rows(const std::vector<NodeDescription>& nodes) {
    std::map<Quantity, std::vector<std::optional<NodeProperty>>> properties_by_quantity;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        for (const auto& property : nodes[i].properties) {
            properties_by_quantity.try_emplace(property.quantity, nodes.size()).first->second[i] =
                property;
        }
    }
    std::vector<ComparisonRow> rows;
    for (auto& [quantity, properties] : properties_by_quantity) {
        if (std::ranges::any_of(properties, [](const auto& candidate) {
                return candidate && !candidate->is_auxiliary;
            })) {
            rows.push_back({quantity, std::move(properties)});
        }
    }
    return rows;
}

/// An imported run is never paired with a run that linkmeter measured, because an imported run's
/// inventory is incomplete.
bool is_same_node(const NodeDescription& a, const NodeDescription& b) {
    const auto matches_on_origin = [&](DataOrigin origin) {
        return (a.origin == origin) == (b.origin == origin);
    };
    return a.origin != DataOrigin::published && b.origin != DataOrigin::published &&
           !a.run.host_name.empty() && a.run.host_name == b.run.host_name &&
           matches_on_origin(DataOrigin::simulated) && matches_on_origin(DataOrigin::imported);
}

}  // namespace

std::optional<double> ComparisonRow::get_ratio(std::size_t node_index) const {
    const auto& reference_property = properties.front();
    const auto& property = properties.at(node_index);
    if (node_index == 0 || !reference_property || !property || !property->value ||
        !(reference_property->value > 0)) {
        return std::nullopt;
    }
    return *property->value / *reference_property->value;
}

NodeComparison compare_nodes(std::vector<NodeDescription> nodes) {
    NodeComparison comparison{.node_names = make_unique_names(nodes),
                              .rows = build_comparison_rows(nodes)};
    for (std::size_t later_index = 1; later_index < nodes.size(); ++later_index) {
        for (auto earlier_index = later_index; earlier_index-- > 0;) {
            if (is_same_node(nodes[earlier_index], nodes[later_index])) {
                comparison.run_pairs.push_back(
                    {earlier_index, later_index,
                     compute_run_changes(nodes[earlier_index].run, nodes[later_index].run)});
                break;
            }
        }
    }
    comparison.nodes = std::move(nodes);
    return comparison;
}

}  // namespace linkmeter
