#include "topology/topology_file.hpp"

#include <fmt/core.h>

#include "model/run_file.hpp"
#include "os/file_input.hpp"
#include "os/subprocess.hpp"
#include "topology/discovery.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t max_topology_file_bytes = 32 * MiB;
constexpr double xml_parse_timeout_seconds = 10;

// The first byte of the subprocess's reply marks the remainder as a run or an error message.
constexpr char run_reply_tag = 'R';
constexpr char error_reply_tag = 'E';

/// Returns a tagged reply with the run as JSON or with an error message.
std::string convert_xml_to_reply(const std::string& xml, OrdinalPolicy ordinal_policy) {
    try {
        auto exported_topology = parse_hwloc_xml(xml);
        for (auto& gpu : exported_topology.machine.gpus) {
            if (ordinal_policy == OrdinalPolicy::as_exported &&
                exported_topology.cuda_ordinals_by_bus_id.contains(gpu.bus_id)) {
                gpu.ordinal = exported_topology.cuda_ordinals_by_bus_id.at(gpu.bus_id);
            }
        }
        Run run{.host_name = exported_topology.host_name,
                .machine = std::move(exported_topology.machine)};
        if (!exported_topology.has_pci_devices) {
            run.notes.emplace_back(
                "The topology file contains no PCI devices, so GPUs and NICs are missing: export "
                "it with 'lstopo --whole-io'.");
        }
        return run_reply_tag + to_json(run);
    } catch (const InputError& error) {
        return error_reply_tag + std::string(error.what());
    }
}

Run parse_xml_in_subprocess(const std::string& xml, OrdinalPolicy ordinal_policy) {
    Subprocess subprocess([&](const Subprocess::SendFunction& send_message) {
        send_message(convert_xml_to_reply(xml, ordinal_policy));
    });
    const auto [kind, reply] = subprocess.receive_event(make_deadline(xml_parse_timeout_seconds));
    const auto exit_description = subprocess.terminate_child(make_deadline(1));
    if (kind == Subprocess::EventKind::timeout) {
        throw InputError(fmt::format("hwloc did not finish parsing the file within {} s",
                                     xml_parse_timeout_seconds));
    }
    if (kind != Subprocess::EventKind::message) {
        throw InputError(
            fmt::format("the file crashes hwloc, so it is corrupt or lacks attributes such as "
                        "complete_cpuset: the parser process {}",
                        exit_description.value_or("did not exit")));
    }
    if (reply.front() == error_reply_tag) {
        throw InputError(reply.substr(1));
    }
    return parse_run(reply.substr(1));
}

}  // namespace

Run load_topology_file(const std::filesystem::path& path, OrdinalPolicy ordinal_policy) {
    const auto xml = read_input_file(path, max_topology_file_bytes);
    try {
        return parse_xml_in_subprocess(xml, ordinal_policy);
    } catch (const InputError& error) {
        throw InputError(sanitize_text(fmt::format("{}: {}", path.string(), error.what())));
    }
}

}  // namespace linkmeter
