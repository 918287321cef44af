#include "launch/node_discovery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "backend/runtime_registry.hpp"
#include "model/run_file.hpp"
#include "os/file_input.hpp"
#include "os/subprocess.hpp"
#include "platform/system_files.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

namespace fs = std::filesystem;

bool is_existing_path(const fs::path& path) {
    std::error_code ignored_error;
    return fs::exists(path, ignored_error);
}

void add_nvidia_attributes(Gpu& gpu, const fs::path& root) {
    const NvidiaDriverInfo driver_info(gpu, root);
    gpu.uuid = driver_info.uuid;
    for (const auto& instance_directory : driver_info.instance_directories) {
        gpu.partitions.push_back({.name = instance_directory.filename()});
    }
}

/// Parses "key number" lines. The file is unreadable for a GPU that a cgroup denies.
std::map<std::string, std::uint64_t> read_kfd_properties(const fs::path& file) {
    std::map<std::string, std::uint64_t> properties;
    for (const auto& line : split_string(read_system_file(file), "\n")) {
        const auto fields = split_string(line, " ");
        properties[fields.front()] = parse_number<std::uint64_t>(fields.back()).value_or(0);
    }
    return properties;
}

/// Sets the ordinals, UUIDs and partitions of AMD GPUs from the topology of KFD, AMD's compute
/// driver. ROCm enumerates GPUs in KFD node order, which may differ from PCI bus order.
void add_amd_attributes(Machine& machine, const fs::path& root) {
    const auto kfd_nodes_directory = root / "sys/class/kfd/kfd/topology/nodes";
    int ordinal = 0;
    for (int kfd_node_index = 0;
         is_existing_path(kfd_nodes_directory / std::to_string(kfd_node_index)); ++kfd_node_index) {
        auto properties = read_kfd_properties(kfd_nodes_directory / std::to_string(kfd_node_index) /
                                              "properties");
        const auto location_id = static_cast<unsigned>(properties["location_id"]);
        const auto find_gpu_by_function = [&](unsigned pci_function) {
            return std::ranges::find(
                machine.gpus,
                format_bus_id(properties["domain"], (location_id >> 8U) & 0xFFU,
                              (location_id >> 3U) & 0x1FU, pci_function),
                &Gpu::bus_id);
        };
        // For a partition, the PCI function field holds the partition index.
        const auto gpu = find_gpu_by_function(location_id & 7U) != machine.gpus.end()
                             ? find_gpu_by_function(location_id & 7U)
                             : find_gpu_by_function(0);
        if (properties["simd_count"] == 0 || gpu == machine.gpus.end()) {
            continue;
        }
        if (gpu->ordinal) {
            gpu->partitions.resize(std::max<std::size_t>(gpu->partitions.size(), 1) + 1);
        } else {
            gpu->ordinal = ordinal;
            gpu->uuid = fmt::format("GPU-{:016x}", properties["unique_id"]);
        }
        ++ordinal;
    }
    for (auto& gpu : machine.gpus) {
        if (gpu.driver_name == get_runtime(Vendor::amd).kernel_driver && !gpu.ordinal &&
            is_existing_path(kfd_nodes_directory)) {
            gpu.state = GpuState::not_granted;
        }
    }
}

}  // namespace

void add_driver_attributes(Machine& machine, const fs::path& root) {
    for (auto& gpu : machine.gpus) {
        if (gpu.driver_name == get_runtime(Vendor::nvidia).kernel_driver &&
            gpu.state != GpuState::not_granted) {
            add_nvidia_attributes(gpu, root);
        }
    }
    add_amd_attributes(machine, root);
    // Without /dev/infiniband, a container still lists RDMA ports but cannot open them. Mark them
    // as not active, because UCX fails if UCX_NET_DEVICES names such a port.
    if (!is_existing_path(root / "dev/infiniband")) {
        for (auto& nic : machine.nics) {
            for (auto& port : nic.ports) {
                port.state = port.state == "active" ? "withheld" : port.state;
            }
        }
    }
}

Run discover_node(Platform& platform) {
    Run node_run{.host_name = platform.get_host_name(),
                 .is_simulated = platform.is_simulated(),
                 .machine = platform.discover_machine()};
    for (auto& gpu : node_run.machine.gpus) {
        if (!platform.describe_access_denial(gpu, nullptr).empty()) {
            gpu.state = GpuState::not_granted;
        }
    }
    if (!node_run.is_simulated) {
        add_driver_attributes(node_run.machine, "/");
    }
    return node_run;
}

Run read_node_in_subprocess(const std::function<Run()>& read_node, double timeout_seconds) {
    Subprocess subprocess(
        [&](const Subprocess::SendFunction& send_message) { send_message(to_json(read_node())); });
    const auto [kind, message] = subprocess.receive_event(make_deadline(timeout_seconds));
    const auto exit_description = subprocess.terminate_child(make_deadline(0.5));
    if (kind != Subprocess::EventKind::message) {
        throw std::runtime_error(
            kind == Subprocess::EventKind::timeout
                ? fmt::format("topology discovery timed out after {} s", timeout_seconds)
                : "the topology discovery process " +
                      exit_description.value_or("did not exit after SIGKILL"));
    }
    return parse_run(message);
}

bool merge_saved_run(Run& node_run, const Run& saved_run) {
    auto& live_machine = node_run.machine;
    const auto& saved_machine = saved_run.machine;
    if (!std::ranges::equal(live_machine.gpus, saved_machine.gpus, {}, &Gpu::bus_id,
                            &Gpu::bus_id) ||
        !std::ranges::equal(live_machine.numa_nodes, saved_machine.numa_nodes, {}, &NumaNode::id,
                            &NumaNode::id)) {
        return false;
    }
    node_run.results = saved_run.results;
    // Copy UUIDs and MIG instances only from a run of this host, because they differ between hosts.
    for (std::size_t i = 0;
         saved_run.host_name == node_run.host_name && i < live_machine.gpus.size(); ++i) {
        auto& gpu = live_machine.gpus[i];
        gpu.uuid = gpu.uuid.empty() ? saved_machine.gpus[i].uuid : gpu.uuid;
        if (has_mig_instances(gpu)) {
            gpu.partitions = saved_machine.gpus[i].partitions.empty()
                                 ? gpu.partitions
                                 : saved_machine.gpus[i].partitions;
        }
    }
    return true;
}

}  // namespace linkmeter
