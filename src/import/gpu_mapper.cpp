#include "import/gpu_mapper.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "import/inferred_machine.hpp"
#include "model/component_id.hpp"
#include "model/imported.hpp"
#include "topology/gpu_names.hpp"
#include "topology/routes.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

/// True if every GPU visible to the tool has a distinct bus id.
bool has_bus_ids(const ImportedOutput* output) {
    std::set<std::string> bus_ids;
    for (const auto& [ordinal, gpu] : output->gpus_by_ordinal) {
        bus_ids.insert(gpu.bus_id);
    }
    return !bus_ids.empty() && !bus_ids.contains("") && std::ssize(bus_ids) == output->gpu_count;
}

std::set<int> collect_gpu_ordinals(const ImportedOutput& output) {
    std::set<int> ordinals;
    for (int ordinal = 0; ordinal < output.gpu_count; ++ordinal) {
        ordinals.insert(ordinal);
    }
    for (const auto& result : output.results) {
        for (const auto* endpoint : {&result.source, &result.destination}) {
            if (const auto ordinal = parse_gpu_number(endpoint->get_name())) {
                ordinals.insert(*ordinal);
            }
        }
    }
    return ordinals;
}

class GpuMapper {
public:
    GpuMapper(const Machine* topology, std::vector<std::string> gpu_selectors, Run& run)
        : run_(&run),
          machine_(&run.machine),
          gpu_selectors_(std::move(gpu_selectors)),
          has_topology_(topology != nullptr) {
        if (has_topology_) {
            run.machine = *topology;
        }
    }

    void map_outputs(std::vector<const ImportedOutput*> outputs) {
        // Outputs with bus ids are mapped first, because they determine the GPU ordinals that the
        // outputs without bus ids rely on.
        const auto first_without_bus_ids =
            std::ranges::stable_partition(outputs, has_bus_ids).begin();
        has_gpu_list_ = has_topology_ || first_without_bus_ids != outputs.begin();
        if (!has_topology_) {
            add_listed_gpus({outputs.begin(), first_without_bus_ids});
        }
        for (const auto* output : outputs) {
            try {
                add_output(*output);
            } catch (const InputError& error) {
                throw InputError(fmt::format("{}: {}", output->input_name, error.what()));
            }
        }
        finish_machine();
        mark_missing_peer_access();
    }

private:
    void add_listed_gpus(const std::vector<const ImportedOutput*>& outputs) {
        std::set<std::string> bus_ids;
        for (const auto* output : outputs) {
            for (const auto& [ordinal, gpu] : output->gpus_by_ordinal) {
                bus_ids.insert(gpu.bus_id);
            }
        }
        for (const auto& bus_id : bus_ids) {
            machine_->gpus.push_back(
                {.id = make_imported_gpu_id(static_cast<int>(machine_->gpus.size())),
                 .bus_id = bus_id});
        }
    }

    /// Returns the GPU that `gpu_selector` (a GPU id, GPU number or bus id) names. An unknown GPU
    /// id or number adds a GPU, unless `has_gpu_list_` is set.
    Gpu& get_or_add_gpu(const std::string& gpu_selector) {
        auto& gpus = machine_->gpus;
        const auto gpu_number = is_gpu_id(gpu_selector) ? parse_gpu_number(gpu_selector)
                                                        : parse_number<int>(gpu_selector);
        const auto normalized_selector =
            gpu_number ? make_imported_gpu_id(*gpu_number) : gpu_selector;
        const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) {
            return gpu.id == normalized_selector || gpu.bus_id == normalized_selector ||
                   gpu.bus_id == "0000:" + normalized_selector;
        });
        if (found == gpus.end() && (has_gpu_list_ || !gpu_number)) {
            throw InputError(fmt::format(
                "{} has no GPU {}", has_topology_ ? "the topology" : "the output", gpu_selector));
        }
        return found != gpus.end() ? *found : gpus.emplace_back(Gpu{.id = normalized_selector});
    }

    /// Returns the ids of the GPUs that the tool could have used, in ordinal order if all ordinals
    /// are known and in bus order otherwise.
    std::vector<std::string> list_gpu_ids_in_runtime_order(const ImportedOutput& output) {
        std::vector<const Gpu*> gpus;
        for (const auto& gpu : machine_->gpus) {
            const bool is_compute_gpu =
                gpu.state != GpuState::display && gpu.state != GpuState::unsupported;
            if (is_compute_gpu &&
                (!has_topology_ || gpu.vendor == output.gpu_vendor.value_or(gpu.vendor))) {
                gpus.push_back(&gpu);
            }
        }
        if (std::ranges::all_of(gpus, [](const Gpu* gpu) { return gpu->ordinal.has_value(); })) {
            std::ranges::stable_sort(gpus, {}, &Gpu::ordinal);
        } else {
            is_bus_order_assumed_ |= gpus.size() > 1;
        }
        std::vector<std::string> gpu_ids(gpus.size());
        std::ranges::transform(gpus, gpu_ids.begin(), &Gpu::id);
        return gpu_ids;
    }

    /// Maps each GPU ordinal in `output` to a selector for `get_or_add_gpu`. The selectors are the
    /// output's own bus ids, or else `gpu_selectors_`, or else the machine's GPUs in runtime order.
    std::map<int, std::string> map_ordinals_to_selectors(const ImportedOutput& output) {
        std::map<int, std::string> selectors_by_ordinal;
        if (has_bus_ids(&output)) {
            for (const auto& [ordinal, gpu] : output.gpus_by_ordinal) {
                selectors_by_ordinal[ordinal] = gpu.bus_id;
            }
            return selectors_by_ordinal;
        }
        const auto ordered_selectors = !gpu_selectors_.empty() ? gpu_selectors_
                                       : has_gpu_list_ ? list_gpu_ids_in_runtime_order(output)
                                                       : std::vector<std::string>{};
        const bool has_order = has_gpu_list_ || !gpu_selectors_.empty();
        const bool uses_visible_devices =
            gpu_selectors_.empty() && !output.visible_device_indices.empty();
        const auto make_count_error = [&](int gpu_count) {
            return InputError(
                fmt::format("the output has {} and no bus ids, but {} has {}; list the measured "
                            "GPUs with --gpu",
                            format_count(gpu_count, "GPU"),
                            !gpu_selectors_.empty() ? "--gpu"
                            : has_topology_         ? "the topology"
                                                    : "another input",
                            ordered_selectors.size()));
        };
        if (has_order && !uses_visible_devices && output.gpu_count > 0 &&
            output.gpu_count != std::ssize(ordered_selectors)) {
            throw make_count_error(output.gpu_count);
        }
        for (const int ordinal : collect_gpu_ordinals(output)) {
            const int gpu_index =
                uses_visible_devices && ordinal < std::ssize(output.visible_device_indices)
                    ? output.visible_device_indices[ordinal]
                    : ordinal;
            if (has_order && gpu_index >= std::ssize(ordered_selectors)) {
                throw make_count_error(gpu_index + 1);
            }
            selectors_by_ordinal[ordinal] = has_order ? to_lower_case(ordered_selectors[gpu_index])
                                                      : make_imported_gpu_id(gpu_index);
            is_bus_order_assumed_ |= !has_order && gpu_index > 0;
        }
        return selectors_by_ordinal;
    }

    static void set_gpu_name(Gpu& gpu, const std::string& name) {
        const auto* model = find_gpu_model_by_name(name);
        const auto* known_model = get_gpu_model(gpu);
        if (model != nullptr && known_model != nullptr && model != known_model) {
            throw InputError(fmt::format("GPU model mismatch: the output has {}, but {} is {}",
                                         name, gpu.id, gpu.name));
        }
        gpu.name = name;
        if (const auto mig_index = name.find("MIG ");
            mig_index != std::string::npos && gpu.partitions.empty()) {
            gpu.partitions.push_back({.name = name.substr(mig_index)});
        }
    }

    void add_output(const ImportedOutput& output) {
        std::map<std::string, std::string> gpu_ids_by_imported_id;
        std::set<std::string> mapped_gpu_ids;
        for (const auto& [ordinal, gpu_selector] : map_ordinals_to_selectors(output)) {
            auto& gpu = get_or_add_gpu(gpu_selector);
            if (!mapped_gpu_ids.insert(gpu.id).second) {
                throw InputError(fmt::format("two GPU ordinals map to {}", gpu.id));
            }
            gpu_ids_by_imported_id[make_imported_gpu_id(ordinal)] = gpu.id;
            ordinals_by_gpu_id_.emplace(gpu.id, ordinal);
            gpu.ordinal = has_bus_ids(&output) ? ordinal : gpu.ordinal;
            gpu.state = GpuState::measurable;
            gpu.vendor = output.gpu_vendor.value_or(gpu.vendor);
            if (const auto listed_gpu = output.gpus_by_ordinal.find(ordinal);
                listed_gpu != output.gpus_by_ordinal.end()) {
                set_gpu_name(gpu, listed_gpu->second.name);
            }
        }
        check_result_limit(run_->results.size() + output.results.size());
        for (auto result : output.results) {
            for (auto* component_id : {&result.source, &result.destination, &result.executor}) {
                if (const auto found = gpu_ids_by_imported_id.find(component_id->get_name());
                    found != gpu_ids_by_imported_id.end()) {
                    *component_id = found->second;
                }
            }
            if (has_topology_) {
                resolve_host_memory(result.source, result.destination);
                resolve_host_memory(result.destination, result.source);
            }
            run_->results.push_back(std::move(result));
        }
    }

    /// If `endpoint_id` is host memory on an unspecified NUMA node, replaces it with the NUMA node
    /// nearest to the GPU `other_endpoint`, where nvbandwidth allocates its host buffers. Throws
    /// InputError for a NUMA node that the topology does not have.
    void resolve_host_memory(ComponentId& endpoint_id, const ComponentId& other_endpoint) const {
        const auto* gpu = machine_->find_gpu(other_endpoint);
        if (endpoint_id == unknown_host_memory_id && gpu != nullptr &&
            !gpu->numa_node_ids.empty()) {
            endpoint_id = gpu->numa_node_ids.front();
        } else if (endpoint_id.get_kind() == ComponentKind::numa_node &&
                   machine_->find_numa_node(endpoint_id) == nullptr) {
            throw InputError(fmt::format("the topology has no {}", endpoint_id));
        }
    }

    void finish_machine() {
        for (auto& gpu : machine_->gpus) {
            const auto ordinal_entry = ordinals_by_gpu_id_.find(gpu.id);
            gpu.ordinal = ordinal_entry == ordinals_by_gpu_id_.end()
                              ? std::nullopt
                              : std::optional(ordinal_entry->second);
            if (gpu.state == GpuState::present) {
                gpu.state = GpuState::ignored;
                gpu.reason = {ReasonCode::other, "not in the imported results"};
            }
        }
        if (!has_topology_) {
            std::ranges::sort(machine_->gpus, {},
                              [](const Gpu& gpu) { return parse_gpu_number(gpu.id); });
            infer_machine(*run_);
        }
        if (is_bus_order_assumed_) {
            run_->notes.emplace_back(
                "The output has no bus ids, so its GPU ordinals are assumed to follow PCI bus "
                "order. Use --gpu to specify another order.");
        }
    }

    /// Marks a missing P2P value as `no_peer_access`, which is a fault, if the route between the
    /// two GPUs has a known theoretical peak. Other GPU pairs may lack P2P access by design.
    void mark_missing_peer_access() {
        std::map<std::pair<ComponentId, ComponentId>, bool> has_known_route;
        for (auto& result : run_->results) {
            if (result.reason.code == ReasonCode::missing_in_import) {
                const auto [route_entry, is_new] =
                    has_known_route.try_emplace({result.source, result.destination});
                if (is_new) {
                    route_entry->second = find_route(*machine_, result.source, result.destination)
                                              .value_or(Route{})
                                              .peak_bandwidth.has_value();
                }
                if (route_entry->second) {
                    result.reason.code = ReasonCode::no_peer_access;
                    result.reason.message += ", which indicates no P2P access";
                }
            }
        }
    }

    Run* run_;
    Machine* machine_;
    /// The `--gpu` arguments, indexed by the tool's GPU ordinal.
    std::vector<std::string> gpu_selectors_;
    bool has_topology_;
    /// True if the topology or the bus ids in an output define the complete set of GPUs.
    bool has_gpu_list_ = false;
    /// True if an ordinal was mapped on the assumption that ordinals follow PCI bus order.
    bool is_bus_order_assumed_ = false;
    std::map<std::string, int> ordinals_by_gpu_id_;
};

}  // namespace

void map_outputs_to_machine(const std::vector<const ImportedOutput*>& outputs,
                            const Machine* topology, const std::vector<std::string>& gpu_selectors,
                            Run& run) {
    GpuMapper(topology, gpu_selectors, run).map_outputs(outputs);
}

}  // namespace linkmeter
