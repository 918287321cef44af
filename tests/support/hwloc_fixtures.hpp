#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/machine.hpp"
#include "tests/support/sandbox.hpp"
#include "topology/routes.hpp"

// Builders for small hwloc XML documents in the format that lstopo exports.

namespace linkmeter::fixtures {

// Values for the `pci_type` parameters: the PCI class code, then [vendor id:device id].
inline constexpr const char* p100 = "0302 [10de:15f9]";
inline constexpr const char* v100 = "0302 [10de:1db1]";
inline constexpr const char* t4 = "0302 [10de:1eb8]";
inline constexpr const char* h200 = "0302 [10de:2335]";
inline constexpr const char* gh200 = "0302 [10de:2342]";
inline constexpr const char* mi210 = "0380 [1002:740f]";
inline constexpr const char* mi250x = "0380 [1002:7408]";
inline constexpr const char* mi300a = "1200 [1002:74a0]";
inline constexpr const char* mi300x = "1200 [1002:74a1]";
inline constexpr const char* connectx = "0207 [15b3:1021]";
inline constexpr const char* nvme = "0108 [144d:a826]";

/// Returns "0000:4e:00.0" for `bus` 0x4e.
std::string make_bus_id(int bus);
std::string make_info_xml(const std::string& name, const std::string& value);
std::string make_os_device_xml(const std::string& name, const std::string& children_xml = "",
                               int gp_index = 0);
std::string make_device_xml(const std::string& bus_id, const std::string& pci_type,
                            double link_gigabytes_per_second = 0,
                            const std::string& children_xml = "", int gp_index = 0);
std::string make_bridge_xml(int bus, const std::string& children_xml,
                            double link_gigabytes_per_second = 0,
                            const std::string& vendor_device_id = "8086:2030");
std::string make_host_bridge_xml(int bus, const std::string& children_xml);
/// Returns a host bridge with a root port at `bus` - 1, and below that port a device at `bus`.
std::string make_slot_xml(int bus, const std::string& pci_type,
                          double link_gigabytes_per_second = 0,
                          const std::string& children_xml = "");
/// `object_names` use hwloc's TYPE:gp_index notation, such as "OSDev:7".
std::string make_matrix_xml(const std::string& name, const std::vector<std::string>& object_names,
                            const std::vector<int>& megabytes_per_second);

struct NumaSpec {
    int os_index = 0;
    int size_gibibytes = 64;
    std::string subtype;
    std::string children_xml;
};

/// A socket with two cores of two threads each. Socket n has threads 4n to 4n + 3 and gp_index 900
/// + n.
struct SocketSpec {
    std::vector<NumaSpec> numa_nodes;
    std::string io_xml;
    std::string l3_io_xml;
};

struct NodeSpec {
    std::vector<SocketSpec> sockets;
    std::string cpu_model = "Test CPU";
    std::string architecture = "x86_64";
    std::string io_xml;  ///< I/O objects attached directly to the Machine object
    std::string matrices_xml;
    /// A hexadecimal CPU mask; empty to allow all CPUs.
    std::string allowed_cpus;

    [[nodiscard]] std::string to_xml() const;
    [[nodiscard]] Machine load_machine(const std::filesystem::path& sysfs_root = {}) const;
};

/// Returns a machine with one socket, one NUMA node and the I/O objects in `io_xml`.
NodeSpec make_single_socket_node(const std::string& io_xml);
/// Distributes `gpu_count` GPUs evenly over the sockets, at buses 0x10, 0x12, ... The OS device of
/// GPU n has gp_index 100 + n.
NodeSpec make_gpu_server(int socket_count, int gpu_count, const std::string& pci_type,
                         double link_gigabytes_per_second);
std::vector<std::string> make_gpu_object_names(int gpu_count);

/// Throws if there is no route.
Route require_route(const Machine& machine, const std::string& source_id,
                    const std::string& destination_id);

}  // namespace linkmeter::fixtures
