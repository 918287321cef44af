#include "import/nvbandwidth/test_definitions.hpp"

#include <algorithm>
#include <array>

// The definitions follow nvbandwidth's source code. In its captions, the arrows between GPUs point
// opposite to the data flow.

namespace linkmeter::nvbandwidth {
namespace {

using enum EndpointRole;

constexpr auto test_definitions = std::to_array<TestDefinition>({
    {"host_to_device_memcpy", ProbeId::host_device, host, column},
    {"device_to_host_memcpy", ProbeId::host_device, column, host},
    {"host_to_device_bidirectional_memcpy", ProbeId::host_device, host, column,
     TrafficPattern::duplex},
    {"device_to_host_bidirectional_memcpy", ProbeId::host_device, column, host,
     TrafficPattern::duplex},
    {"host_device_latency", ProbeId::host_device, host, column, TrafficPattern::single, "",
     Metric::memory_latency},
    {"host_to_all_memcpy", ProbeId::affinity, host, column, TrafficPattern::all_gpus,
     variants::near},
    {"all_to_host_memcpy", ProbeId::affinity, column, host, TrafficPattern::all_gpus,
     variants::near},
    {"host_to_all_bidirectional_memcpy", ProbeId::affinity, host, column, TrafficPattern::all_gpus,
     "duplex"},
    {"all_to_host_bidirectional_memcpy", ProbeId::affinity, column, host, TrafficPattern::all_gpus,
     "duplex"},
    {"device_to_device_memcpy_read", ProbeId::peer, column, row, TrafficPattern::single,
     variants::pull},
    {"device_to_device_memcpy_write", ProbeId::peer, row, column, TrafficPattern::single,
     variants::push},
    {"device_to_device_bidirectional_memcpy_read", ProbeId::peer, column, row,
     TrafficPattern::duplex, variants::pull},
    {"device_to_device_bidirectional_memcpy_write", ProbeId::peer, row, column,
     TrafficPattern::duplex, variants::push},
    {"device_to_device_latency", ProbeId::peer, column, row, TrafficPattern::single, "",
     Metric::memory_latency},
    {"all_to_one_write", ProbeId::peer, peers, column, TrafficPattern::fan_in, variants::push},
    {"all_to_one_read", ProbeId::peer, column, peers, TrafficPattern::fan_out, variants::pull},
    {"one_to_all_write", ProbeId::peer, column, peers, TrafficPattern::fan_out, variants::push},
    {"one_to_all_read", ProbeId::peer, peers, column, TrafficPattern::fan_in, variants::pull},
    {"device_local_copy", ProbeId::gpu, column, column},
    {"device_local_read", ProbeId::gpu, column, column, TrafficPattern::single, "", Metric::read},
    {"device_local_write", ProbeId::gpu, column, column, TrafficPattern::single, "", Metric::write},
});

}  // namespace

std::optional<ResultTemplate> find_result_template(std::string_view name) {
    const bool has_method_suffix = name != "device_local_copy";
    const auto suffix_start =
        has_method_suffix ? std::min(name.rfind('_'), name.size()) : name.size();
    const auto method_suffix = has_method_suffix ? name.substr(suffix_start) : "_ce";
    const auto* definition =
        std::ranges::find(test_definitions, name.substr(0, suffix_start), &TestDefinition::name);
    if (definition == test_definitions.end()) {
        return std::nullopt;
    }
    const bool is_latency = definition->metric == Metric::memory_latency;
    if (method_suffix != "_ce" && method_suffix != "_sm" &&
        (method_suffix != "_tma" || !is_pairwise(*definition) || is_latency)) {
        return std::nullopt;
    }
    return ResultTemplate{
        *definition,
        {.probe = definition->probe,
         .method = method_suffix == "_ce"   ? Method::copy_engine
                   : method_suffix == "_sm" ? Method::kernel
                                            : Method::tma,
         .memory = definition->source_role == host || definition->destination_role == host
                       ? MemoryKind::pinned
                       : MemoryKind::device,
         .traffic_pattern = definition->traffic_pattern,
         .metric = definition->metric,
         .variant = definition->variant,
         .unit = is_latency ? Unit::nanoseconds : Unit::gigabytes_per_second}};
}

}  // namespace linkmeter::nvbandwidth
