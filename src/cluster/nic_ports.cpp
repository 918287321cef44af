#include "cluster/nic_ports.hpp"

#include <algorithm>
#include <array>

#include "analysis/advice/nic_assignment.hpp"
#include "analysis/fleet/network_record.hpp"
#include "analysis/query/job_nics.hpp"
#include "os/file_input.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list_sysfs_entries(const fs::path& directory) {
    std::error_code ignored_error;
    return {fs::directory_iterator(directory, ignored_error), fs::directory_iterator()};
}

const PciDevice* find_nic_for_port(const Machine& machine, const std::string& port) {
    if (port.empty()) {
        const auto job_nics = select_job_nics(machine);
        return job_nics.empty() ? nullptr : job_nics.front();
    }
    const auto nic = std::ranges::find_if(machine.nics, [&](const PciDevice& candidate) {
        return std::ranges::count(candidate.ports, port, &NicPort::name) > 0;
    });
    return nic == machine.nics.end() ? nullptr : &*nic;
}

}  // namespace

TxByteCounters read_tx_counters(const fs::path& root) {
    TxByteCounters counters;
    const auto read_counter = [&](const std::string& port, const fs::path& file,
                                  unsigned bytes_per_unit) {
        if (const auto count = parse_number<std::uint64_t>(read_system_file(file))) {
            counters.emplace(port, *count * bytes_per_unit);
        }
    };
    for (const auto& interface : list_sysfs_entries(root / "sys/class/net")) {
        read_counter(interface.filename(), interface / "statistics/tx_bytes", 1);
    }
    for (const auto& device : list_sysfs_entries(root / "sys/class/infiniband")) {
        for (const auto& port : list_sysfs_entries(device / "ports")) {
            const auto name = device.filename().string() + ":" + port.filename().string();
            read_counter(name, port / "counters/port_xmit_data", 4);
            read_counter(name, port / "hw_counters/tx_bytes", 1);
        }
    }
    return counters;
}

std::vector<std::string> find_used_ports(std::uint64_t bytes, const TxByteCounters& counters_before,
                                         const TxByteCounters& counters_after) {
    // An MPI library may stripe one message over many ports.
    const auto min_bytes = bytes / 32;
    std::vector<std::string> ports;
    for (const auto& [port, transmitted_bytes] : counters_after) {
        if (const auto initial_counter = counters_before.find(port);
            initial_counter != counters_before.end() &&
            transmitted_bytes > initial_counter->second + min_bytes) {
            ports.push_back(port);
        }
    }
    return ports;
}

std::string detect_gpudirect_driver(const Machine& machine, const fs::path& root) {
    if (find_gpus_near_port(machine, {}).empty() ||
        list_active_rdma_ports(select_job_nics(machine)).empty()) {
        return {};
    }
    constexpr std::array driver_paths{std::pair{"sys/module/nvidia_peermem", "nvidia-peermem"},
                                      std::pair{"sys/kernel/mm/memory_peers/nv_mem", "nv_peer_mem"},
                                      std::pair{"sys/kernel/mm/memory_peers/amdkfd", "amdkfd"},
                                      std::pair{"sys/kernel/memory_peers/amdkfd", "amdkfd"}};
    for (const auto& [directory, driver] : driver_paths) {
        if (std::error_code ignored_error; fs::exists(root / directory, ignored_error)) {
            return driver;
        }
    }
    // NVIDIA's open kernel module exports dma-bufs, which RDMA supports since Linux 5.12.
    const auto kernel_version_fields =
        split_string(read_system_file(root / "proc/sys/kernel/osrelease"), ".");
    const bool supports_dma_buf =
        kernel_version_fields.size() > 1 &&
        std::pair(parse_number<int>(kernel_version_fields[0]).value_or(0),
                  parse_number<int>(kernel_version_fields[1]).value_or(0)) >= std::pair(5, 12);
    const bool has_open_driver =
        read_system_file(root / "proc/driver/nvidia/version").find("Open Kernel Module") !=
        std::string::npos;
    return has_open_driver && supports_dma_buf ? "dma-buf" : no_gpudirect_driver;
}

std::vector<std::string> resolve_rails(const Machine& machine,
                                       const std::vector<std::string>& requested_rails) {
    return requested_rails == std::vector<std::string>{"all"}
               ? list_active_rdma_ports(select_job_nics(machine))
               : requested_rails;
}

std::vector<std::string> make_rail_variables(const std::string& port) {
    std::vector<std::string> variables{"UCX_NET_DEVICES", port};
    if (port.find(':') == std::string::npos) {
        variables.insert(variables.end(), {"OMPI_MCA_btl_tcp_if_include", port});
    }
    return variables;
}

CpuSet find_cpus_near_port(const Machine& machine, const std::string& port) {
    const auto* nic = find_nic_for_port(machine, port);
    const auto* numa_node = nic == nullptr || nic->numa_node_ids.size() != 1
                                ? nullptr
                                : machine.find_numa_node(nic->numa_node_ids.front());
    return numa_node == nullptr ? CpuSet{} : numa_node->allowed_cores;
}

std::vector<const Gpu*> find_gpus_near_port(const Machine& machine, const std::string& port) {
    std::vector<const Gpu*> gpus;
    for (const auto& gpu : machine.gpus) {
        const bool is_idle =
            (gpu.state == GpuState::measurable || gpu.state == GpuState::present) &&
            describe_gpu_processes(gpu).empty();
        if (is_idle && (gpus.empty() || gpus.front()->vendor == gpu.vendor)) {
            gpus.push_back(&gpu);
        }
    }
    const auto* nic = find_nic_for_port(machine, port);
    std::ranges::stable_partition(gpus, [&](const Gpu* gpu) {
        return std::ranges::count(assign_nics_to_gpu(machine, *gpu), nic) > 0;
    });
    return gpus;
}

}  // namespace linkmeter
