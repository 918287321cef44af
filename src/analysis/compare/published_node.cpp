#include "analysis/compare/published_node.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/compare/rate_classifier.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Returns `default_value` if `field` is not published.
template <class Value>
Value get_published_value(const PublishedNode& node, SpecField field, Value default_value) {
    const auto found = std::ranges::find(node.specs, field, &PublishedSpec::field);
    return found == node.specs.end() ? default_value : std::get<Value>(found->value);
}

int get_published_count(const PublishedNode& node, SpecField field) {
    return static_cast<int>(get_published_value(node, field, 0.0));
}

std::string format_component_id(const char* prefix, int index) {
    return prefix + std::to_string(index);
}

Link make_published_link(const PublishedLink& link, std::string first_endpoint_id,
                         std::string second_endpoint_id) {
    return {.endpoint_a = std::move(first_endpoint_id),
            .endpoint_b = std::move(second_endpoint_id),
            .kind = link.kind,
            .peak_bandwidth = link.peak_rate,
            .max_mode = link.mode};
}

void add_published_host(Machine& machine, const PublishedNode& node) {
    const int socket_count = get_published_count(node, SpecField::socket_count);
    for (int socket_index = 0; socket_index < socket_count; ++socket_index) {
        auto& cpu = machine.packages.emplace_back(
            Package{.id = format_component_id("cpu", socket_index),
                    .model = get_published_value(node, SpecField::cpu_model, ""),
                    .core_count = get_published_count(node, SpecField::cores_per_socket)});
        cpu.cpus.ids.resize(get_published_count(node, SpecField::threads_per_socket));
        std::iota(cpu.cpus.ids.begin(), cpu.cpus.ids.end(), socket_index * cpu.cpus.size());
        if (socket_index > 0) {
            machine.links.push_back({.endpoint_a = format_component_id("cpu", socket_index - 1),
                                     .endpoint_b = cpu.id,
                                     .kind = LinkKind::socket});
        }
    }
    const int numa_node_count =
        node.gpu_numa_indices.empty() ? socket_count : std::ranges::max(node.gpu_numa_indices) + 1;
    for (int numa_node_index = 0; numa_node_index < numa_node_count; ++numa_node_index) {
        const auto& cpu = machine.packages.at(numa_node_index * socket_count / numa_node_count);
        machine.numa_nodes.push_back(
            {.id = format_component_id("numa", numa_node_index),
             .capacity_bytes =
                 get_published_count(node, SpecField::host_memory) * GiB / numa_node_count,
             .package_id = cpu.id,
             .cpus = cpu.cpus});
        machine.links.push_back({.endpoint_a = cpu.id,
                                 .endpoint_b = machine.numa_nodes.back().id,
                                 .kind = LinkKind::memory});
    }
}

void add_published_gpus(Machine& machine, const PublishedNode& node) {
    const int gpu_count = get_published_count(node, SpecField::gpu_count);
    for (int gpu_index = 0; gpu_index < gpu_count; ++gpu_index) {
        const auto& local_numa_node = machine.numa_nodes.at(
            node.gpu_numa_indices.empty()
                ? gpu_index * get_published_count(node, SpecField::socket_count) / gpu_count
                : node.gpu_numa_indices.at(gpu_index));
        machine.gpus.push_back({.id = format_component_id("gpu", gpu_index),
                                .name = get_published_value(node, SpecField::gpu_model, ""),
                                .numa_node_ids = {local_numa_node.id}});
        machine.links.push_back(make_published_link(node.host_link, local_numa_node.package_id,
                                                    machine.gpus.back().id));
    }
    for (const auto& link : node.peer_links) {
        for (const auto& [first_gpu_index, second_gpu_index] : link.gpu_pairs) {
            machine.links.push_back(
                make_published_link(link, format_component_id("gpu", first_gpu_index),
                                    format_component_id("gpu", second_gpu_index)));
        }
        if (link.gpu_pairs.empty()) {
            machine.switches.push_back({.id = "nvswitch", .kind = SwitchKind::nvswitch});
            for (const auto& gpu : machine.gpus) {
                machine.links.push_back(make_published_link(link, gpu.id, "nvswitch"));
            }
        }
    }
}

NodeProperty attach_citation(NodeProperty property, const Publication* publication,
                             const std::string& remark) {
    property.publication = publication;
    property.remark = remark;
    return property;
}

void add_published_specs(NodeDescription& node_description, const PublishedNode& node) {
    for (const auto& [field, value, publication, remark] : node.specs) {
        const auto* numeric_value = std::get_if<double>(&value);
        node_description.properties.push_back(
            attach_citation(numeric_value != nullptr
                                ? make_node_property(get_spec_quantity(field), {*numeric_value})
                                : NodeProperty{.quantity = get_spec_quantity(field),
                                               .text = std::get<const char*>(value)},
                            publication, remark));
        if (numeric_value != nullptr &&
            (field == SpecField::fp32_peak || field == SpecField::fp64_peak)) {
            const auto total_field = field == SpecField::fp32_peak ? SpecField::total_fp32_peak
                                                                   : SpecField::total_fp64_peak;
            node_description.properties.push_back(attach_citation(
                make_node_property(
                    get_spec_quantity(total_field),
                    {*numeric_value * get_published_count(node, SpecField::gpu_count)}),
                publication, remark));
        }
    }
}

void add_published_links(NodeDescription& node_description, const PublishedNode& node,
                         const PeerDistances& peer_distances) {
    for (auto& property : build_link_properties(node_description.run.machine, peer_distances)) {
        const bool is_host_link = property.quantity == get_spec_quantity(SpecField::host_link) ||
                                  property.quantity == get_spec_quantity(SpecField::host_link_peak);
        const auto& link = is_host_link ? node.host_link : node.peer_links.front();
        if (link.kind == LinkKind::nvlink && !property.text.empty()) {
            property.text =
                fmt::format("NVLink {} x{}", link.mode.generation, link.mode.lane_count);
        }
        node_description.properties.push_back(
            attach_citation(std::move(property), link.publication, link.remark));
    }
}

void add_published_rates(NodeDescription& node_description, const PublishedNode& node,
                         const RateClassifier& classifier) {
    for (const auto& [subject, value, publication, remark] : node.rates) {
        const auto* result = std::get_if<Result>(&subject);
        const auto quantity = result != nullptr ? classifier.classify_result(*result).value()
                                                : std::get<Quantity>(subject);
        node_description.properties.push_back(
            attach_citation(make_node_property(quantity, {value}), publication, remark));
    }
}

}  // namespace

std::string format_published_names() {
    std::vector<std::string> names;
    std::ranges::transform(list_published_nodes(), std::back_inserter(names), &PublishedNode::name);
    return join_strings(names, ", ");
}

NodeDescription describe_published_node(const std::string& name) {
    const auto nodes = list_published_nodes();
    const auto node = std::ranges::find(nodes, to_lower_case(name), &PublishedNode::name);
    if (node == nodes.end()) {
        throw InputError(fmt::format(
            "unknown built-in node '{}': choose from {}, or write ./{} for a file with that name",
            name, format_published_names(), name));
    }
    NodeDescription node_description{.argument = node->name,
                                     .origin = DataOrigin::published,
                                     .summary = node->description,
                                     .run = {.host_name = node->name},
                                     .caveats = node->caveats};
    add_published_host(node_description.run.machine, *node);
    add_published_gpus(node_description.run.machine, *node);
    add_published_specs(node_description, *node);
    const RateClassifier classifier(node_description.run);
    add_published_links(node_description, *node, classifier.get_peer_distances());
    add_published_rates(node_description, *node, classifier);
    return node_description;
}

}  // namespace linkmeter
