#include "tests/support/hwloc_fixtures.hpp"

#include <fmt/core.h>

#include <bitset>

#include "topology/discovery.hpp"
#include "util/units.hpp"

namespace linkmeter::fixtures {
namespace {

using NumaNodeMask = std::bitset<256>;

std::string format_numa_node_mask(const NumaNodeMask& numa_node_mask) {
    std::string text;
    for (int shift = 224; shift >= 0; shift -= 32) {
        const auto word = ((numa_node_mask >> shift) & NumaNodeMask(0xFFFFFFFF)).to_ulong();
        text +=
            word == 0 && text.empty() ? "" : fmt::format("0x{:08x}{}", word, shift > 0 ? "," : "");
    }
    return text;
}

std::string make_object_xml(const std::string& type, const std::string& attributes,
                            const std::string& children_xml, int gp_index = 0) {
    return fmt::format("<object type=\"{}\" {}{}>\n{}</object>\n", type, attributes,
                       gp_index > 0 ? fmt::format(" gp_index=\"{}\"", gp_index) : "", children_xml);
}

std::string format_set_attributes(unsigned cpu_mask, const NumaNodeMask& numa_node_mask) {
    return fmt::format(
        R"(cpuset="{0:#x}" complete_cpuset="{0:#x}" nodeset="{1}" complete_nodeset="{1}")",
        cpu_mask, format_numa_node_mask(numa_node_mask));
}

std::string format_indexed_attributes(int os_index, unsigned cpu_mask,
                                      const NumaNodeMask& numa_node_mask) {
    return fmt::format("os_index=\"{}\" {}", os_index,
                       format_set_attributes(cpu_mask, numa_node_mask));
}

NumaNodeMask get_numa_node_mask(const SocketSpec& socket) {
    NumaNodeMask numa_node_mask;
    for (const auto& numa_node : socket.numa_nodes) {
        numa_node_mask.set(numa_node.os_index);
    }
    return numa_node_mask;
}

std::string make_package_xml(const SocketSpec& socket, int os_index, const std::string& model) {
    const unsigned cpu_mask = 0xFU << (4 * os_index);
    const auto numa_node_mask = get_numa_node_mask(socket);
    auto children_xml = make_info_xml("CPUModel", model);
    for (const auto& numa_node : socket.numa_nodes) {
        children_xml += make_object_xml(
            "NUMANode",
            format_indexed_attributes(numa_node.os_index, cpu_mask,
                                      NumaNodeMask().set(numa_node.os_index)) +
                fmt::format(" local_memory=\"{}\"", numa_node.size_gibibytes * GiB) +
                (numa_node.subtype.empty() ? ""
                                           : fmt::format(" subtype=\"{}\"", numa_node.subtype)),
            numa_node.children_xml);
    }
    std::string cores;
    for (const int first_thread_index : {4 * os_index, 4 * os_index + 2}) {
        cores += make_object_xml(
            "Core",
            format_indexed_attributes(first_thread_index, 3U << first_thread_index, numa_node_mask),
            make_object_xml("PU",
                            format_indexed_attributes(first_thread_index, 1U << first_thread_index,
                                                      numa_node_mask),
                            "") +
                make_object_xml("PU",
                                format_indexed_attributes(first_thread_index + 1,
                                                          2U << first_thread_index, numa_node_mask),
                                ""));
    }
    children_xml += make_object_xml("L3Cache",
                                    format_set_attributes(cpu_mask, numa_node_mask) +
                                        R"( cache_size="33554432" depth="3" cache_type="0")",
                                    cores + socket.l3_io_xml);
    return make_object_xml("Package", format_indexed_attributes(os_index, cpu_mask, numa_node_mask),
                           children_xml + socket.io_xml, 900 + os_index);
}

std::string format_pci_attributes(const std::string& bus_id, const std::string& pci_type,
                                  double link_gigabytes_per_second) {
    return fmt::format(R"(pci_busid="{}" pci_type="{} [0000:0000] 00" pci_link_speed="{}")", bus_id,
                       pci_type, link_gigabytes_per_second);
}

}  // namespace

std::string make_bus_id(int bus) {
    return format_bus_id(0, bus, 0, 0);
}

std::string make_info_xml(const std::string& name, const std::string& value) {
    return fmt::format("<info name=\"{}\" value=\"{}\"/>\n", name, value);
}

std::string make_os_device_xml(const std::string& name, const std::string& children_xml,
                               int gp_index) {
    return make_object_xml("OSDev", fmt::format(R"(name="{}" osdev_type="1")", name), children_xml,
                           gp_index);
}

std::string make_device_xml(const std::string& bus_id, const std::string& pci_type,
                            double link_gigabytes_per_second, const std::string& children_xml,
                            int gp_index) {
    return make_object_xml("PCIDev",
                           format_pci_attributes(bus_id, pci_type, link_gigabytes_per_second),
                           children_xml, gp_index);
}

std::string make_bridge_xml(int bus, const std::string& children_xml,
                            double link_gigabytes_per_second, const std::string& vendor_device_id) {
    return make_object_xml(
        "Bridge",
        fmt::format(R"(bridge_type="1-1" depth="1" bridge_pci="0000:[{:02x}-ff]" {})", bus + 1,
                    format_pci_attributes(make_bus_id(bus), "0604 [" + vendor_device_id + "]",
                                          link_gigabytes_per_second)),
        children_xml);
}

std::string make_host_bridge_xml(int bus, const std::string& children_xml) {
    return make_object_xml(
        "Bridge", fmt::format(R"(bridge_type="0-1" depth="0" bridge_pci="0000:[{:02x}-ff]")", bus),
        children_xml);
}

std::string make_slot_xml(int bus, const std::string& pci_type, double link_gigabytes_per_second,
                          const std::string& children_xml) {
    return make_host_bridge_xml(
        bus - 1,
        make_bridge_xml(bus - 1, make_device_xml(make_bus_id(bus), pci_type,
                                                 link_gigabytes_per_second, children_xml)));
}

std::string make_matrix_xml(const std::string& name, const std::vector<std::string>& object_names,
                            const std::vector<int>& megabytes_per_second) {
    std::string indexes;
    for (const auto& object_name : object_names) {
        indexes += object_name + " ";
    }
    std::string values;
    for (const int value : megabytes_per_second) {
        values += std::to_string(value) + " ";
    }
    return fmt::format(
        "<distances2hetero nbobjs=\"{}\" kind=\"25\" name=\"{}\">\n<indexes length=\"{}\">{}"
        "</indexes>\n<u64values length=\"{}\">{}</u64values>\n</distances2hetero>\n",
        object_names.size(), name, indexes.size(), indexes, values.size(), values);
}

std::string NodeSpec::to_xml() const {
    auto children_xml =
        make_info_xml("HostName", "node7") + make_info_xml("Architecture", architecture);
    NumaNodeMask numa_node_mask;
    int os_index = 0;
    for (const auto& socket : sockets) {
        children_xml += make_package_xml(socket, os_index++, cpu_model);
        numa_node_mask |= get_numa_node_mask(socket);
    }
    const unsigned cpu_mask = (1U << (4 * os_index)) - 1;
    const auto allowed_attributes =
        fmt::format(R"( allowed_cpuset="{}" allowed_nodeset="{}")",
                    allowed_cpus.empty() ? fmt::format("{:#x}", cpu_mask) : allowed_cpus,
                    format_numa_node_mask(numa_node_mask));
    return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
           "<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology version=\"2.0\">\n" +
           make_object_xml(
               "Machine",
               format_indexed_attributes(0, cpu_mask, numa_node_mask) + allowed_attributes,
               children_xml + io_xml, 1000) +
           matrices_xml + "</topology>\n";
}

Machine NodeSpec::load_machine(const std::filesystem::path& sysfs_root) const {
    return parse_hwloc_xml(to_xml(), sysfs_root).machine;
}

NodeSpec make_single_socket_node(const std::string& io_xml) {
    return {.sockets = {{.numa_nodes = {{}}, .io_xml = io_xml}}};
}

NodeSpec make_gpu_server(int socket_count, int gpu_count, const std::string& pci_type,
                         double link_gigabytes_per_second) {
    NodeSpec node;
    for (int socket_index = 0; socket_index < socket_count; ++socket_index) {
        node.sockets.push_back({.numa_nodes = {{.os_index = socket_index}}});
    }
    for (int gpu_index = 0; gpu_index < gpu_count; ++gpu_index) {
        node.sockets[gpu_index * socket_count / gpu_count].io_xml +=
            make_slot_xml(0x10 + 2 * gpu_index, pci_type, link_gigabytes_per_second,
                          make_os_device_xml(fmt::format("gpu{}", gpu_index), "", 100 + gpu_index));
    }
    return node;
}

std::vector<std::string> make_gpu_object_names(int gpu_count) {
    std::vector<std::string> object_names;
    object_names.reserve(gpu_count);
    for (int gpu_index = 0; gpu_index < gpu_count; ++gpu_index) {
        object_names.push_back(fmt::format("OSDev:{}", 100 + gpu_index));
    }
    return object_names;
}

Route require_route(const Machine& machine, const std::string& source_id,
                    const std::string& destination_id) {
    return find_route(machine, source_id, destination_id).value();
}

}  // namespace linkmeter::fixtures
