#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "model/imported.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "reports/topology/topology_labels.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Counts equal descriptions, in order of first occurrence: {"A", "B", "A"} gives "2 x A", "1 x B".
std::vector<std::string> merge_duplicate_lines(const std::vector<std::string>& descriptions) {
    std::vector<std::string> lines;
    for (auto current = descriptions.begin(); current != descriptions.end(); ++current) {
        if (std::find(descriptions.begin(), current, *current) == current) {
            lines.push_back(
                fmt::format("{} x {}", std::ranges::count(descriptions, *current), *current));
        }
    }
    return lines;
}

std::vector<std::string> format_cpu_summary(const Machine& machine) {
    std::vector<std::string> descriptions;
    for (const auto& package : machine.packages) {
        auto text = fmt::format("{}, {}", package.model.empty() ? "CPU" : package.model,
                                describe_cores(package));
        if (package.core_count > 0 && package.cpus.size() > package.core_count) {
            text += fmt::format(", {} threads", package.cpus.size());
        }
        if (!package.caches.empty()) {
            const auto last_level_cache = std::ranges::max(package.caches, {}, &Cache::level);
            text += fmt::format(
                ", {} of L{}",
                format_size(last_level_cache.instance_bytes * last_level_cache.instance_count),
                last_level_cache.level);
        }
        descriptions.push_back(text);
    }
    return merge_duplicate_lines(descriptions);
}

std::vector<std::string> format_memory_summary(const Machine& machine) {
    std::map<NumaKind, std::pair<std::size_t, std::size_t>> totals_by_kind;
    for (const auto& numa_node : machine.numa_nodes) {
        if (is_host_memory(numa_node)) {
            totals_by_kind[numa_node.kind].first += numa_node.capacity_bytes;
            ++totals_by_kind[numa_node.kind].second;
        }
    }
    std::vector<std::string> lines;
    lines.reserve(totals_by_kind.size());
    for (const auto& [kind, total] : totals_by_kind) {
        lines.push_back(
            fmt::format("{}{} in {}", total.first > 0 ? format_size(total.first) + " of " : "",
                        to_upper_case(get_name(kind)), format_count(total.second, "NUMA node")));
    }
    return lines;
}

std::vector<std::string> format_gpu_summary(const Machine& machine) {
    std::vector<std::string> descriptions;
    for (const auto& gpu : machine.gpus) {
        const auto bytes =
            gpu.memory_bytes > 0 || !gpu.spec ? gpu.memory_bytes : gpu.spec->memory_bytes;
        descriptions.push_back((gpu.name.empty() ? get_name(gpu.vendor) + " GPU" : gpu.name) +
                               (bytes > 0 ? ", " + format_size(bytes) : "") +
                               (gpu.partitions.empty()
                                    ? ""
                                    : ", in " + format_count(gpu.partitions.size(), "partition")));
    }
    // If there is no CPU either, the topology was not discovered and the GPU count is unknown.
    return descriptions.empty() && !machine.packages.empty()
               ? std::vector<std::string>{"none found on the PCI bus"}
               : merge_duplicate_lines(descriptions);
}

std::vector<std::string> format_link_summary(const Machine& machine) {
    std::vector<std::string> host_links;
    std::vector<std::string> peer_links;
    const auto add_route = [&](auto& descriptions, const std::string& source_id,
                               const std::string& destination_id) {
        if (const auto route = find_route(machine, source_id, destination_id);
            route && route->bottleneck != nullptr) {
            // The peak of an inter-socket link is unknown, so the route's peak is an upper bound.
            const bool crosses_sockets =
                std::ranges::count_if(route->component_ids, [&](const std::string& component_id) {
                    return machine.find_package(component_id) != nullptr;
                }) > 1;
            descriptions.push_back(
                fmt::format("{} ({}{} GB/s{})",
                            crosses_sockets ? "across sockets" : describe_link(*route->bottleneck),
                            crosses_sockets ? "at most " : "", format_value(*route->peak_bandwidth),
                            route->is_inferred ? ", inferred" : ""));
        }
    };
    for (auto gpu = machine.gpus.begin(); gpu != machine.gpus.end(); ++gpu) {
        if (!gpu->numa_node_ids.empty()) {
            add_route(host_links, gpu->numa_node_ids.front(), gpu->id);
        }
        std::for_each(gpu + 1, machine.gpus.end(),
                      [&](const Gpu& peer) { add_route(peer_links, gpu->id, peer.id); });
    }
    std::vector<std::string> lines;
    if (!host_links.empty()) {
        lines.push_back("host to GPU: " + join_strings(merge_duplicate_lines(host_links), ", "));
    }
    if (!peer_links.empty()) {
        lines.push_back("GPU pairs: " + join_strings(merge_duplicate_lines(peer_links), ", "));
    }
    return lines;
}

std::vector<std::string> format_software_summary(const Run& run) {
    std::vector<std::string> descriptions;
    for (const auto& [software_name, version] : run.versions) {
        const bool version_includes_name =
            software_name.ends_with("_runtime") || software_name == "cpu_vectors";
        descriptions.push_back(
            version_includes_name ? version : format_identifier(software_name) + " " + version);
    }
    return descriptions.empty() ? descriptions : std::vector{join_strings(descriptions, ", ")};
}

}  // namespace

Section build_node_summary(const Run& run) {
    Section section{.title = format_node_title(run),
                    .subtitle = run.start_time,
                    .table = make_key_value_table()};
    if (is_imported(run)) {
        section.subtitle += run.start_time.empty() ? "imported" : ", imported";
    } else if (!run.profile.empty()) {
        section.subtitle += fmt::format(
            ", {} profile, {} s{}", run.profile,
            format_value(run.is_simulated ? run.measuring_seconds : run.duration_seconds),
            run.is_simulated ? " of simulated time" : "");
    }
    const auto add_rows = [&](const char* label, const std::vector<std::string>& lines) {
        for (const auto& line : lines) {
            section.table.rows.push_back({{std::exchange(label, ""), TextStyle::faint}, line});
        }
    };
    add_rows("CPU", format_cpu_summary(run.machine));
    add_rows("Memory", run.machine.packages.empty() ? std::vector<std::string>{}
                                                    : format_memory_summary(run.machine));
    add_rows("GPU", format_gpu_summary(run.machine));
    add_rows("Links", format_link_summary(run.machine));
    add_rows("Software", format_software_summary(run));
    return section;
}

}  // namespace linkmeter
