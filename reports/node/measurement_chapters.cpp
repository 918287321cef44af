#include <algorithm>
#include <array>

#include "reports/document/pivot_table.hpp"
#include "reports/fleet/network_sections.hpp"
#include "reports/node/host_memory_sections.hpp"
#include "reports/node/node_sections.hpp"
#include "reports/node/soak_sections.hpp"

namespace linkmeter {
namespace {

/// The dedicated layout of one probe's results.
struct ProbeChapter {
    ProbeId probe;
    const char* title;
    Document (*build_sections)(const Run&, const PathLimits&);
};

template <Document (*build_sections)(const Run&)>
Document build_without_limits(const Run& run, const PathLimits& /*limits*/) {
    return build_sections(run);
}

/// The chapters appear in the report in this order.
constexpr auto probe_chapters = std::to_array<ProbeChapter>({
    {ProbeId::soak, "Soak test", build_without_limits<build_soak_sections>},
    {ProbeId::host_device, "Host-GPU transfers", build_host_device_sections},
    {ProbeId::gpu, "GPU memory and compute", build_gpu_sections},
    {ProbeId::peer, "P2P transfers", build_peer_sections},
    {ProbeId::affinity, "NUMA affinity", build_affinity_sections},
    {ProbeId::unified_memory, "Unified memory", build_unified_memory_sections},
    {ProbeId::transfer, "Custom transfers", build_transfer_sections},
    {ProbeId::host_memory, "Host memory and CPU caches",
     build_without_limits<build_host_memory_sections>},
    {ProbeId::network, "Network", build_without_limits<build_node_network_sections>},
});

/// A result without a metric only records why its probe did not run. It is listed in the "Not
/// measured" section instead.
bool needs_generic_section(const Result& result) {
    return result.metric != Metric::none &&
           std::ranges::none_of(probe_chapters, [&](const ProbeChapter& chapter) {
               return result.probe == chapter.probe;
           });
}

}  // namespace

Document build_measurement_chapters(const Run& run, const PathLimits& limits) {
    Document document;
    for (const auto& chapter : probe_chapters) {
        add_chapter(document, chapter.title, chapter.build_sections(run, limits));
    }
    const auto remaining_results = filter_results(select_all_results(run), needs_generic_section);
    for (const auto& probe_results : group_results(remaining_results, &Result::probe)) {
        add_chapter(document, "Probe " + get_name(probe_results.front()->probe),
                    {build_generic_section(probe_results, limits)});
    }
    return document;
}

}  // namespace linkmeter
