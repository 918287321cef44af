#include "probes/host_memory/cache_hierarchy.hpp"

#include <algorithm>
#include <map>

#include "model/result_enums.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// The total cache size that is assumed if the system reports no caches, as on some Arm machines.
constexpr std::size_t default_cache_bytes = 256 * MiB;

std::size_t count_cores_in(const CpuSet& cores, const CpuSet& cpus) {
    return std::ranges::count_if(cores.ids, [&](int core) { return cpus.contains(core); });
}

}  // namespace

CacheHierarchy::CacheHierarchy(const Machine& machine, const CpuSet& cores) {
    std::map<int, std::size_t> bytes_by_level;
    for (const auto& package : machine.packages) {
        const std::size_t last_level_cache_count = std::ranges::count_if(
            package.cpus_by_last_level_cache,
            [&](const auto& cache_cpus) { return count_cores_in(cores, cache_cpus) > 0; });
        // A hybrid CPU has several cache sizes per level, and Machine does not record which core
        // has which size. Assume the largest size for all cores.
        std::map<int, Cache> largest_by_level;
        for (const auto& cache : package.caches) {
            auto& largest_cache = largest_by_level[cache.level];
            largest_cache.instance_bytes =
                std::max(largest_cache.instance_bytes, cache.instance_bytes);
            largest_cache.instance_count += cache.instance_count;
        }
        for (const auto& [level, cache] : largest_by_level) {
            const bool is_last_level_count_known =
                level == largest_by_level.rbegin()->first && last_level_cache_count > 0;
            const std::size_t instance_count =
                std::min<std::size_t>(cache.instance_count, count_cores_in(cores, package.cpus));
            bytes_by_level[level] +=
                cache.instance_bytes *
                (is_last_level_count_known ? last_level_cache_count : instance_count);
        }
    }
    for (const auto& [level, bytes] : bytes_by_level) {
        if (bytes > 0) {
            levels_.push_back({.level = level, .instance_bytes = bytes});
        }
    }
}

std::size_t CacheHierarchy::get_total_bytes() const {
    std::size_t total_bytes = 0;
    for (const auto& cache : levels_) {
        total_bytes += cache.instance_bytes;
    }
    return levels_.empty() ? default_cache_bytes : total_bytes;
}

std::size_t CacheHierarchy::get_min_uncached_bytes() const {
    // The STREAM benchmark's rule: four times the total cache size. Caches still serve part of a
    // working set that is only slightly larger than they are.
    return 4 * get_total_bytes();
}

std::string CacheHierarchy::classify_working_set(std::size_t working_set_bytes) const {
    for (const auto& cache : levels_) {
        if (working_set_bytes <= cache.instance_bytes) {
            return "L" + std::to_string(cache.level);
        }
    }
    return working_set_bytes < get_min_uncached_bytes() ? variants::mixed : variants::main_memory;
}

std::vector<std::size_t> CacheHierarchy::list_working_set_sizes() const {
    std::vector<std::size_t> sizes;
    std::size_t inner_level_bytes = 0;
    for (const auto& cache : levels_) {
        // Use half of this level, but at most four times the next inner level, because other
        // processes and virtual machines occupy part of a shared cache.
        const std::size_t size =
            std::min(cache.instance_bytes / 2,
                     inner_level_bytes == 0 ? cache.instance_bytes : 4 * inner_level_bytes);
        if (size > inner_level_bytes) {
            sizes.push_back(size);
        }
        inner_level_bytes = cache.instance_bytes;
    }
    return sizes;
}

}  // namespace linkmeter
