#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "model/result_enums.hpp"
#include "topology/hwloc_init.hpp"
#include "topology/hwloc_tree.hpp"
#include "topology/memory_budget.hpp"
#include "topology/placement.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t huge_page_bytes = 2 * MiB;

HwlocBitmapPtr make_bitmap(const std::vector<int>& indices) {
    HwlocBitmapPtr bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
    for (const int index : indices) {
        if (index >= 0) {
            hwloc_bitmap_set(bitmap.get(), index);
        }
    }
    return bitmap;
}

/// Loads only hardware threads and NUMA nodes, which suffice for binding and load faster.
HwlocTopologyPtr load_minimal_topology() {
    auto topology = create_hwloc_topology();
    hwloc_topology_set_all_types_filter(topology.get(), HWLOC_TYPE_FILTER_KEEP_NONE);
    if (hwloc_topology_load(topology.get()) != 0) {
        throw std::system_error(errno, std::generic_category(),
                                "hwloc failed to discover the CPUs and NUMA nodes");
    }
    return topology;
}

class HwlocPlacement final : public Placement {
public:
    HwlocPlacement() {
        hwloc_get_cpubind(topology_.get(), allocated_cpus_.get(), HWLOC_CPUBIND_PROCESS);
    }

    HostMemory allocate_memory(std::size_t bytes, const NumaNode& numa_node,
                               PageKind page_kind) override {
        const std::size_t aligned_bytes =
            round_up(std::max<std::size_t>(bytes, 1), huge_page_bytes);
        const std::size_t mapped_bytes = aligned_bytes + huge_page_bytes;
        void* const mapping =
            mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED) {
            throw std::system_error(
                errno, std::generic_category(),
                fmt::format("mmap of {} for {} failed", format_size(bytes), numa_node.id));
        }
        void* data = mapping;
        std::size_t remaining_bytes = mapped_bytes;
        std::align(huge_page_bytes, aligned_bytes, data, remaining_bytes);
        // Failure of madvise or of the binding is not fatal: the memory can still be measured.
        if (page_kind == PageKind::huge) {
            madvise(data, aligned_bytes, MADV_HUGEPAGE);
        }
        hwloc_set_area_membind(topology_.get(), data, aligned_bytes,
                               make_bitmap({numa_node.get_os_index()}).get(), HWLOC_MEMBIND_BIND,
                               HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT);
        return {static_cast<std::byte*>(data),
                [mapping, mapped_bytes](std::byte* /*data*/) { munmap(mapping, mapped_bytes); }};
    }

    std::string verify_page_placement(const std::byte* data, std::size_t bytes,
                                      const NumaNode& numa_node) override {
        const auto expected_numa_nodes = make_bitmap({numa_node.get_os_index()});
        const auto actual_numa_nodes = make_bitmap({});
        const auto page_numa_nodes = make_bitmap({});
        // Querying every page would take as long as a measurement. A stride of one base page less
        // than a huge page samples every huge page. If base pages are interleaved across NUMA
        // nodes, successive samples also fall on different NUMA nodes.
        const std::size_t stride_bytes = huge_page_bytes - static_cast<std::size_t>(getpagesize());
        for (std::size_t offset = 0; offset < bytes + stride_bytes - 1; offset += stride_bytes) {
            if (hwloc_get_area_memlocation(topology_.get(), data + std::min(offset, bytes - 1), 1,
                                           page_numa_nodes.get(), HWLOC_MEMBIND_BYNODESET) != 0) {
                const auto cause = std::generic_category().message(errno);
                const auto* all_numa_nodes = hwloc_topology_get_complete_nodeset(topology_.get());
                return hwloc_bitmap_isequal(all_numa_nodes, expected_numa_nodes.get()) != 0
                           ? placement_confirmed
                           : "unknown: the page location query failed (" + cause + ")";
            }
            hwloc_bitmap_or(actual_numa_nodes.get(), actual_numa_nodes.get(),
                            page_numa_nodes.get());
        }
        if (hwloc_bitmap_isequal(actual_numa_nodes.get(), expected_numa_nodes.get()) != 0) {
            return placement_confirmed;
        }
        std::vector<std::string> numa_node_ids;
        for (const int numa_index : list_bitmap_indices(actual_numa_nodes.get())) {
            numa_node_ids.push_back(fmt::format("numa{}", numa_index));
        }
        return numa_node_ids.empty() ? "unknown: no page is resident"
                                     : "found on " + join_strings(numa_node_ids, ", ");
    }

    std::size_t get_available_bytes(const NumaNode& numa_node) override {
        return get_available_memory_bytes(numa_node.get_os_index());
    }

    bool bind_thread(const CpuSet& cpus) override {
        // Linux lets a thread bind to CPUs outside the affinity mask that taskset or a launcher set
        // for the process, so `cpus` is intersected with that mask here.
        const auto allowed_cpus = make_bitmap(cpus.ids);
        hwloc_bitmap_and(allowed_cpus.get(), allowed_cpus.get(), allocated_cpus_.get());
        return hwloc_bitmap_iszero(allowed_cpus.get()) == 0 &&
               hwloc_set_cpubind(topology_.get(), allowed_cpus.get(), HWLOC_CPUBIND_THREAD) == 0;
    }

private:
    HwlocTopologyPtr topology_ = load_minimal_topology();
    HwlocBitmapPtr allocated_cpus_ = make_bitmap({});
};

}  // namespace

std::unique_ptr<Placement> make_placement() {
    return std::make_unique<HwlocPlacement>();
}

}  // namespace linkmeter
