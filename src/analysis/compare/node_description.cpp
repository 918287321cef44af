#include "analysis/compare/node_description.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/compare/rate_properties.hpp"
#include "analysis/evaluation/baseline.hpp"
#include "analysis/inventory/attributes.hpp"
#include "model/imported.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using NodeProperties = std::vector<NodeProperty>;

/// A specification field that is read from the attribute table.
struct SpecAttribute {
    SpecField field;
    AttributeId attribute_id;
    /// Converts the attribute's unit to that of `field`.
    double divisor = 1;
};

constexpr double gigaflops_per_teraflops = 1e3;

constexpr std::array node_spec_attributes{
    SpecAttribute{SpecField::socket_count, AttributeId::cpu_count},
    SpecAttribute{SpecField::host_memory, AttributeId::host_memory, GiB},
    SpecAttribute{SpecField::nic_count, AttributeId::nic_count},
    SpecAttribute{SpecField::drive_count, AttributeId::drive_count}};

constexpr std::array cpu_spec_attributes{
    SpecAttribute{SpecField::cores_per_socket, AttributeId::core_count},
    SpecAttribute{SpecField::threads_per_socket, AttributeId::thread_count},
    SpecAttribute{SpecField::last_level_cache, AttributeId::last_level_cache, MiB}};

constexpr std::array gpu_spec_attributes{
    SpecAttribute{SpecField::sm_count, AttributeId::sm_count},
    SpecAttribute{SpecField::blocks_per_sm, AttributeId::blocks_per_sm},
    SpecAttribute{SpecField::shared_memory_per_sm, AttributeId::shared_memory_per_sm, KiB},
    SpecAttribute{SpecField::registers_per_sm, AttributeId::registers_per_sm, KiB},
    SpecAttribute{SpecField::gpu_l2_cache, AttributeId::gpu_l2_cache, MiB},
    SpecAttribute{SpecField::gpu_memory_peak, AttributeId::gpu_memory_peak},
    SpecAttribute{SpecField::fp32_peak, AttributeId::fp32_peak, gigaflops_per_teraflops},
    SpecAttribute{SpecField::fp64_peak, AttributeId::fp64_peak, gigaflops_per_teraflops}};

/// Ignores the zeros in `values`, and adds no property if no value remains.
void add_numeric_property(NodeProperties& properties, SpecField field, std::vector<double> values,
                          const std::string& remark) {
    std::erase(values, 0);
    if (!values.empty()) {
        properties.push_back(make_node_property(get_spec_quantity(field), values));
        properties.back().remark = remark;
    }
}

/// The text is the common name, or "2 x A, 1 x B" if `names` differ.
void add_text_property(NodeProperties& properties, SpecField field,
                       const std::vector<std::string>& names) {
    const std::set<std::string> distinct_names(names.begin(), names.end());
    std::vector<std::string> name_labels;
    name_labels.reserve(distinct_names.size());
    for (const auto& distinct_name : distinct_names) {
        name_labels.push_back(
            distinct_names.size() == 1
                ? distinct_name
                : fmt::format("{} x {}", std::ranges::count(names, distinct_name), distinct_name));
    }
    if (auto text = join_strings(name_labels, ", "); !text.empty()) {
        properties.push_back({.quantity = get_spec_quantity(field), .text = std::move(text)});
    }
}

template <class Value = double>
std::vector<Value> transform_to_vector(const auto& elements, const auto& get_value) {
    std::vector<Value> values;
    values.reserve(elements.size());
    for (const auto& element : elements) {
        values.push_back(static_cast<Value>(get_value(element)));
    }
    return values;
}

template <class Component>
std::vector<std::string> list_component_ids(const std::vector<Component>& components) {
    return transform_to_vector<std::string>(
        components, [](const Component& component) { return component.id; });
}

void add_attribute_property(NodeProperties& properties, const Run& run, const SpecAttribute& spec,
                            const std::vector<std::string>& component_ids,
                            const std::string& remark = "") {
    const auto get_value = [&](const std::string& component_id) {
        return get_attribute(run, spec.attribute_id, component_id).number.value_or(0) /
               spec.divisor;
    };
    add_numeric_property(properties, spec.field, transform_to_vector(component_ids, get_value),
                         remark);
}

std::vector<Gpu> list_compute_gpus(const Machine& machine) {
    auto gpus = machine.gpus;
    std::erase_if(gpus, [](const Gpu& gpu) { return gpu.state == GpuState::display; });
    return gpus;
}

void add_host_properties(NodeProperties& properties, const Run& run) {
    const auto cpu_ids = list_component_ids(run.machine.packages);
    add_text_property(properties, SpecField::cpu_model,
                      transform_to_vector<std::string>(cpu_ids, [&](const std::string& cpu_id) {
                          return get_attribute(run, AttributeId::cpu_model, cpu_id).text;
                      }));
    for (const auto& spec : cpu_spec_attributes) {
        add_attribute_property(properties, run, spec, cpu_ids);
    }
    for (const auto& spec : node_spec_attributes) {
        add_attribute_property(properties, run, spec, {""});
    }
}

void add_gpu_count_properties(NodeProperties& properties, const Machine& machine,
                              const std::vector<Gpu>& gpus) {
    add_text_property(properties, SpecField::gpu_model,
                      transform_to_vector<std::string>(gpus, [](const Gpu& gpu) {
                          return gpu.name.empty() ? "unknown model" : gpu.name;
                      }));
    properties.push_back(make_node_property(get_spec_quantity(SpecField::gpu_count),
                                            {static_cast<double>(gpus.size())}));
    std::map<std::string, double> gpu_count_by_socket;
    for (const auto& gpu : gpus) {
        std::set<std::string> package_ids;
        for (const auto& numa_node_id : gpu.numa_node_ids) {
            const auto* numa_node = machine.find_numa_node(numa_node_id);
            package_ids.insert(numa_node != nullptr ? numa_node->package_id : "");
        }
        if (package_ids.size() != 1 || package_ids.contains("")) {
            return;
        }
        ++gpu_count_by_socket[*package_ids.begin()];
    }
    if (!gpus.empty() && !machine.packages.empty()) {
        properties.push_back(make_node_property(
            get_spec_quantity(SpecField::gpus_per_socket),
            transform_to_vector(machine.packages,
                                [&](const Package& cpu) { return gpu_count_by_socket[cpu.id]; })));
    }
}

/// Uses only the most frequent GPU model, because a median over different models is meaningless.
void add_gpu_spec_properties(NodeProperties& properties, const Run& run,
                             const std::vector<Gpu>& all_gpus) {
    const auto gpu_model = std::ranges::max(all_gpus, {}, [&](const Gpu& gpu) {
                               return std::pair(gpu.spec.has_value(),
                                                std::ranges::count(all_gpus, gpu.name, &Gpu::name));
                           }).name;
    auto gpus = all_gpus;
    std::erase_if(gpus, [&](const Gpu& gpu) { return gpu.name != gpu_model; });
    const bool has_single_gpu_model = gpus.size() == all_gpus.size();
    const bool has_mig_instances =
        std::ranges::any_of(gpus, [](const Gpu& gpu) { return !gpu.partitions.empty(); });
    auto remark = has_single_gpu_model ? "" : "for the " + gpu_model + " only";
    const auto gpu_ids = list_component_ids(gpus);
    const auto get_memory_gib = [&](const std::string& gpu_id) {
        const auto runtime_memory_bytes =
            get_attribute(run, AttributeId::gpu_runtime_memory, gpu_id).number;
        return get_attribute(run, AttributeId::gpu_memory, gpu_id)
                   .number.value_or(runtime_memory_bytes.value_or(0)) /
               GiB;
    };
    add_numeric_property(properties, SpecField::gpu_memory,
                         transform_to_vector(gpu_ids, get_memory_gib), remark);
    remark = has_mig_instances ? "for the measured MIG instance or partition, not the physical GPU"
                               : remark;
    for (const auto& spec : gpu_spec_attributes) {
        add_attribute_property(properties, run, spec, gpu_ids, remark);
    }
    if (has_single_gpu_model && !has_mig_instances) {
        const auto divisor = gigaflops_per_teraflops / static_cast<double>(gpus.size());
        add_attribute_property(properties, run,
                               {SpecField::total_fp32_peak, AttributeId::fp32_peak, divisor},
                               gpu_ids);
        add_attribute_property(properties, run,
                               {SpecField::total_fp64_peak, AttributeId::fp64_peak, divisor},
                               gpu_ids);
    }
}

/// Every element of `routes` must have a theoretical peak.
void add_link_properties(NodeProperties& properties, const std::vector<Route>& routes,
                         const Quantity& peak_quantity, std::optional<SpecField> link_type_field) {
    if (routes.empty()) {
        return;
    }
    properties.push_back(make_node_property(
        peak_quantity,
        transform_to_vector(routes, [](const Route& route) { return *route.peak_bandwidth; })));
    if (std::ranges::any_of(routes, &Route::is_inferred)) {
        properties.back().remark = "inferred from the hardware model, not read from the node";
    }
    if (link_type_field) {
        add_text_property(properties, *link_type_field,
                          transform_to_vector<std::string>(routes, [](const Route& route) {
                              return describe_link(*route.bottleneck);
                          }));
    }
}

DataOrigin get_data_origin(const Run& run) {
    if (run.is_simulated) {
        return DataOrigin::simulated;
    }
    if (is_imported(run)) {
        return DataOrigin::imported;
    }
    return run.results.empty() ? DataOrigin::topology : DataOrigin::measured;
}

std::string format_run_summary(const Run& run, DataOrigin origin) {
    std::vector<std::string> phrases{
        run.host_name,
        origin == DataOrigin::topology   ? "topology only"
        : origin == DataOrigin::imported ? "imported from another tool"
        : run.profile.empty()            ? ""
                                         : run.profile + " profile",
        origin == DataOrigin::simulated ? "simulated, not measured on hardware" : "",
        run.start_time};
    std::erase(phrases, "");
    return join_strings(phrases, ", ");
}

std::vector<std::string> list_caveats(const Run& run) {
    std::vector<std::string> caveats{get_baseline_rejection_reason(run, run.is_simulated),
                                     run.busy_reason};
    if (get_data_origin(run) == DataOrigin::imported && run.machine.links.empty()) {
        caveats.emplace_back("the inventory has only the components that the imported tool used");
    }
    std::map<GpuState, std::size_t> unmeasured_count_by_state;
    for (const auto& gpu : list_compute_gpus(run.machine)) {
        if (gpu.state != GpuState::measurable && gpu.state != GpuState::present) {
            ++unmeasured_count_by_state[gpu.state];
        }
    }
    for (const auto& [state, count] : unmeasured_count_by_state) {
        caveats.push_back(fmt::format("{} not measured ({})", format_count(count, "GPU"),
                                      join_strings(split_string(get_name(state), "_"), " ")));
    }
    std::erase(caveats, "");
    return caveats;
}

}  // namespace

std::vector<NodeProperty> build_link_properties(const Machine& machine,
                                                const PeerDistances& peer_distances) {
    NodeProperties properties;
    std::vector<Route> host_routes;
    for (const auto& gpu : list_compute_gpus(machine)) {
        const auto route = gpu.numa_node_ids.empty()
                               ? std::nullopt
                               : find_route(machine, gpu.numa_node_ids.front(), gpu.id);
        if (route && route->peak_bandwidth) {
            host_routes.push_back(*route);
        }
    }
    add_link_properties(properties, host_routes, get_spec_quantity(SpecField::host_link_peak),
                        SpecField::host_link);

    for (const auto& [distance, routes] : peer_distances.get_direct_routes()) {
        auto peak_quantity = get_spec_quantity(SpecField::peer_peak);
        peak_quantity.subject = distance.label;
        peak_quantity.subject_sort_key += distance.is_nearest() ? 0 : 1;
        add_link_properties(
            properties, routes, peak_quantity,
            distance.is_nearest() ? std::optional(SpecField::peer_link) : std::nullopt);
    }
    return properties;
}

NodeDescription describe_node(Run run, std::string argument) {
    const RateClassifier classifier(run);
    auto properties = build_link_properties(run.machine, classifier.get_peer_distances());
    add_host_properties(properties, run);
    const auto gpus = list_compute_gpus(run.machine);
    add_gpu_count_properties(properties, run.machine, gpus);
    if (!gpus.empty()) {
        add_gpu_spec_properties(properties, run, gpus);
    }
    std::ranges::move(build_rate_properties(run, classifier), std::back_inserter(properties));
    for (const auto& [software_name, version] : run.versions) {
        properties.push_back(
            {.quantity = {.topic = QuantityTopic::software, .subject = software_name},
             .text = version});
    }
    const auto origin = get_data_origin(run);
    NodeDescription description{.argument = std::move(argument),
                                .origin = origin,
                                .summary = format_run_summary(run, origin),
                                .properties = std::move(properties),
                                .caveats = list_caveats(run)};
    description.run = std::move(run);
    return description;
}

}  // namespace linkmeter
