#include "import/comm_scope/benchmarks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "import/pasted_text.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"

// The definitions of the benchmark families follow Comm|Scope's source code.

namespace linkmeter::comm_scope {
namespace {

/// The transfer method and the memory kind.
struct TransferKind {
    Method method;
    MemoryKind memory;
    /// For a P2P transfer: "push" if the source GPU executes the copy, "pull" if the destination
    /// GPU does.
    const char* variant = "";
};

constexpr TransferKind pinned_transfer{Method::copy_engine, MemoryKind::pinned};
constexpr TransferKind pageable_transfer{Method::copy_engine, MemoryKind::pageable};
constexpr TransferKind write_combined_transfer{Method::copy_engine, MemoryKind::write_combined};
constexpr TransferKind zero_copy_transfer{Method::kernel, MemoryKind::pinned};
constexpr TransferKind engine_push{Method::copy_engine, MemoryKind::device, variants::push};
constexpr TransferKind engine_pull{Method::copy_engine, MemoryKind::device, variants::pull};
constexpr TransferKind kernel_push{Method::kernel, MemoryKind::device, variants::push};
constexpr TransferKind kernel_pull{Method::kernel, MemoryKind::device, variants::pull};
constexpr TransferKind staged_transfer{Method::copy_engine, MemoryKind::staged};
constexpr TransferKind demand_paging_transfer{Method::demand, MemoryKind::managed};
constexpr TransferKind prefetch_transfer{Method::prefetch, MemoryKind::managed};

struct BenchmarkFamily {
    /// Space-separated aliases without the "Comm_" prefix. Most families were renamed between
    /// releases.
    std::string_view aliases;
    /// One code per numeric argument in the benchmark name: `S` is the source GPU, `D` the
    /// destination GPU, `s` the source NUMA node, `d` the destination NUMA node, `t` the thread
    /// count, and `-` an ignored argument.
    std::string_view argument_codes;
    TransferKind transfer_kind;
};

constexpr auto benchmark_families = std::to_array<BenchmarkFamily>({
    {"cudaMemcpyAsync_PinnedToGPU hipMemcpyAsync_PinnedToGPU NUMAMemcpy_PinnedToGPU "
     "cudaMemcpyAsync_Duplex_Pinned hipMemcpyAsync_Duplex_Pinned Duplex_NUMAMemcpy_Pinned",
     "sD", pinned_transfer},
    {"cudaMemcpyAsync_GPUToPinned hipMemcpyAsync_GPUToPinned NUMAMemcpy_GPUToPinned", "dS",
     pinned_transfer},
    {"cudaMemcpyAsync_HostToGPU hipMemcpyAsync_PageableToGPU hipMemcpy_NUMAToGPU "
     "NUMAMemcpy_HostToGPU cudaMemcpyAsync_Duplex_Host hipMemcpyAsync_Duplex_Pageable "
     "Duplex_NUMAMemcpy_Host",
     "sD", pageable_transfer},
    {"cudaMemcpyAsync_GPUToHost hipMemcpyAsync_GPUToPageable hipMemcpy_GPUToNUMA "
     "NUMAMemcpy_GPUToHost",
     "dS", pageable_transfer},
    {"cudaMemcpyAsync_WCToGPU NUMAMemcpy_WCToGPU", "sD", write_combined_transfer},
    {"cudaMemcpyAsync_GPUToWC NUMAMemcpy_GPUToWC", "dS", write_combined_transfer},
    {"ZeroCopy_HostToGPU implicit_mapped_GPURdHost", "sD", zero_copy_transfer},
    {"ZeroCopy_GPUToHost implicit_mapped_GPUWrHost", "dS", zero_copy_transfer},
    {"cudaMemcpyPeerAsync_GPUToGPUPeer MemcpyPeer_Peer cudaMemcpyAsync_Duplex_GPUGPUPeer "
     "cudaMemcpyPeerAsync_Duplex_GPUGPUPeer Duplex_Memcpy_GPUGPUPeer Duplex_MemcpyPeer_Peer",
     "SD", engine_push},
    // ROCr executes a copy on the source GPU's engine, regardless of which GPU enqueued it.
    {"hipMemcpyAsync_GPUToGPU hipMemcpy_GPUToGPU", "SD", engine_push},
    {"cudaMemcpyAsync_GPUToGPUPeer Memcpy_GPUToGPUPeer", "SD", engine_pull},
    {"ZeroCopy_GPUToGPU_Write implicit_mapped_GPUWrGPU ZeroCopy_Duplex_GPUGPU_Write", "SD",
     kernel_push},
    {"ZeroCopy_GPUToGPU_Read ZeroCopy_Duplex_GPUGPU_Read", "SD", kernel_pull},
    {"cudaMemcpyAsync_GPUToGPU NUMAMemcpy_GPUToGPU", "-SD", staged_transfer},
    {"cudaMemcpyPeerAync_GPUToGPU MemcpyPeer", "SD", staged_transfer},
    {"UM_Demand_HostToGPU UM_Coherence_HostToGPU hipManaged_HostToGPUWriteDst "
     "Demand_Duplex_HostGPU",
     "sD", demand_paging_transfer},
    {"UM_Demand_GPUToHost UM_Coherence_GPUToHost", "dS", demand_paging_transfer},
    {"UM_Demand_GPUToHostMt UM_Coherence_GPUToHostMt", "dSt", demand_paging_transfer},
    {"hipManaged_GPUToHostMt", "Sdt", demand_paging_transfer},
    {"UM_Demand_GPUToGPU UM_Coherence_GPUToGPU hipManaged_GPUToGPUWriteDst Demand_Duplex_GPUGPU",
     "SD", demand_paging_transfer},
    {"UM_Prefetch_HostToGPU hipManaged_Prefetch_HostToGPU prefetch_managed_HostToGPU "
     "Prefetch_Duplex_HostGPU",
     "sD", prefetch_transfer},
    {"UM_Prefetch_GPUToHost hipManaged_Prefetch_GPUToHost prefetch_managed_GPUToHost", "dS",
     prefetch_transfer},
    {"UM_Prefetch_GPUToGPU hipManaged_Prefetch_GPUToGPU prefetch_managed_GPUToGPU "
     "Prefetch_Duplex_GPUGPU",
     "SD", prefetch_transfer},
});

/// The maximum of a GPU ordinal, NUMA node index or thread count in a benchmark name. It keeps the
/// number of NUMA nodes below the run file reader's limit of 1024.
constexpr int max_argument_value = 1000;

/// The rows of one benchmark by statistic suffix; plain repetitions have the empty key.
using RowsByStatistic = std::map<std::string, std::vector<const BenchmarkRow*>>;

std::vector<std::pair<std::string, RowsByStatistic>> group_rows_by_benchmark(
    const std::vector<BenchmarkRow>& rows) {
    std::vector<std::pair<std::string, RowsByStatistic>> benchmarks;
    std::map<std::string, std::size_t> benchmark_indices;
    for (const auto& row : rows) {
        const auto suffix_start = std::min(row.name.rfind('_'), row.name.size());
        const auto suffix = row.name.substr(suffix_start);
        const bool is_statistic =
            suffix == "_mean" || suffix == "_median" || suffix == "_stddev" || suffix == "_cv";
        const auto name = is_statistic ? row.name.substr(0, suffix_start) : row.name;
        const auto [entry, is_new] = benchmark_indices.try_emplace(name, benchmarks.size());
        if (is_new) {
            benchmarks.emplace_back(name, RowsByStatistic{});
        }
        benchmarks[entry->second].second[is_statistic ? suffix : ""].push_back(&row);
    }
    return benchmarks;
}

/// Returns the repetitions, or else the median row, or else the mean row. Returns null if `rows`
/// has only the `_stddev` and `_cv` statistics.
const std::vector<const BenchmarkRow*>* select_representative_rows(const RowsByStatistic& rows) {
    for (const char* statistic : {"", "_median", "_mean"}) {
        if (const auto found = rows.find(statistic); found != rows.end()) {
            return &found->second;
        }
    }
    return nullptr;
}

const BenchmarkFamily* find_family(std::string_view name) {
    constexpr std::string_view prefix = "Comm_";
    const auto* family =
        std::ranges::find_if(benchmark_families, [&](const BenchmarkFamily& candidate) {
            return name.starts_with(prefix) && std::ranges::count(split_tokens(candidate.aliases),
                                                                  name.substr(prefix.size())) > 0;
        });
    return family == benchmark_families.end() ? nullptr : family;
}

/// Sets the endpoints, thread count and size of `result` from `name_fields`, the benchmark name
/// split at "/". Returns false if an argument of `family` is missing or invalid, or if the size in
/// the name differs from `row.bytes`.
bool try_parse_benchmark_arguments(const std::vector<std::string>& name_fields,
                                   const BenchmarkFamily& family, const BenchmarkRow& row,
                                   Result& result) {
    for (std::size_t i = 0; i < family.argument_codes.size(); ++i) {
        const auto argument_value = i + 1 < name_fields.size()
                                        ? parse_number<unsigned short>(name_fields[i + 1])
                                        : std::nullopt;
        const char argument_code = family.argument_codes[i];
        if (!argument_value || *argument_value > max_argument_value) {
            return false;
        }
        if (argument_code == 't') {
            result.thread_count = *argument_value;
        } else if (argument_code != '-') {
            (argument_code == 'S' || argument_code == 's' ? result.source : result.destination) =
                argument_code == 'S' || argument_code == 'D'
                    ? make_imported_gpu_id(*argument_value)
                    : fmt::format("numa{}", *argument_value);
        }
    }
    constexpr std::string_view size_prefix = "log2(N):";
    constexpr unsigned max_size_exponent = 48;
    const auto size_field_index = family.argument_codes.size() + 1;
    const auto size_field = size_field_index < name_fields.size()
                                ? std::string_view(name_fields[size_field_index])
                                : "";
    const auto size_exponent = parse_number<unsigned>(
        size_field.substr(size_field.starts_with(size_prefix) ? size_prefix.size() : 0));
    result.bytes =
        size_exponent && *size_exponent <= max_size_exponent ? std::size_t{1} << *size_exponent : 0;
    return result.bytes > 0 &&
           row.bytes.value_or(result.bytes) == static_cast<double>(result.bytes);
}

/// Sets the probe and traffic pattern of `result`, and for a device-local transfer also its metric,
/// variant and size.
void classify_result(Result& result, bool is_duplex) {
    const bool is_device_local =
        result.source == result.destination && result.memory == MemoryKind::device;
    const bool is_peer_to_peer = result.source.is_gpu() && result.destination.is_gpu();
    const bool is_managed = result.memory == MemoryKind::managed;
    result.probe = is_managed        ? ProbeId::unified_memory
                   : is_device_local ? ProbeId::gpu
                   : is_peer_to_peer ? ProbeId::peer
                                     : ProbeId::host_device;
    result.traffic_pattern = is_duplex ? TrafficPattern::duplex : TrafficPattern::single;
    if (is_device_local && result.method == Method::kernel) {
        result.metric =
            std::exchange(result.variant, "") == variants::push ? Metric::write : Metric::read;
    } else if (is_device_local) {
        // A device-local copy counts the bytes read plus the bytes written.
        result.variant.clear();
        result.bytes *= 2;
    }
}

/// Returns the factor from Comm|Scope's bytes per second to GB/s per direction. Comm|Scope sums
/// both directions of a bidirectional transfer, and counts each byte of a device-local copy only
/// once.
double compute_rate_factor(const Result& result) {
    const bool is_device_local_copy = result.probe == ProbeId::gpu && result.metric == Metric::copy;
    return (result.traffic_pattern == TrafficPattern::duplex ? 0.5e-9 : 1e-9) *
           (is_device_local_copy ? 2 : 1);
}

void add_benchmark_results(Result result, bool is_duplex,
                           const std::vector<const BenchmarkRow*>& rows, ImportedOutput& output) {
    classify_result(result, is_duplex);
    const double rate_factor = compute_rate_factor(result);
    std::vector<double> rates;
    std::string tool_error;
    for (const auto* row : rows) {
        tool_error = row->error.empty() ? tool_error : row->error;
        rates.push_back(row->bytes_per_second.value_or(0) * rate_factor);
    }
    result.sample_count = std::max(static_cast<int>(rows.size()), rows.front()->repetition_count);
    for (int direction_index = 0; direction_index < (is_duplex ? 2 : 1); ++direction_index) {
        const bool is_source_executor = result.variant != variants::pull && result.source.is_gpu();
        result.executor = result.memory == MemoryKind::managed ? ComponentId()
                          : is_source_executor                 ? result.source
                                                               : result.destination;
        if (tool_error.empty()) {
            output.add_result(result, compute_median(rates));
        } else {
            // The tool's size sweeps exceed the available memory, which is not a hardware fault.
            const auto error_text = to_lower_case(tool_error);
            const bool is_allocation_failure =
                contains_text(error_text, "alloc") || contains_text(error_text, "hostregister");
            auto unmeasured_result = result;
            mark_unmeasured(
                unmeasured_result, is_allocation_failure ? Status::skipped : Status::failed,
                {is_allocation_failure ? ReasonCode::insufficient_memory : ReasonCode::other,
                 "Comm|Scope: " + tool_error});
            output.add_result(std::move(unmeasured_result));
        }
        std::swap(result.source, result.destination);
    }
}

}  // namespace

void convert_benchmark_rows(const std::vector<BenchmarkRow>& rows, ImportedOutput& output) {
    constexpr std::string_view flush_suffix = "_flush";
    std::map<std::string, std::size_t> omitted_counts;
    for (const auto& [name, rows_by_statistic] : group_rows_by_benchmark(rows)) {
        const auto name_fields = split_string(name, "/");
        const auto family_name = name_fields.empty() ? "unnamed benchmark" : name_fields.front();
        const bool is_flushed = family_name.ends_with(flush_suffix);
        const auto* family = find_family(
            family_name.substr(0, family_name.size() - (is_flushed ? flush_suffix.size() : 0)));
        const auto* representative_rows = select_representative_rows(rows_by_statistic);
        if (family == nullptr) {
            ++omitted_counts[family_name + ": unsupported benchmark family"];
            continue;
        }
        Result result{.method = family->transfer_kind.method,
                      .memory = family->transfer_kind.memory,
                      .metric = Metric::copy,
                      .variant = is_flushed ? "flushed" : family->transfer_kind.variant,
                      .unit = Unit::gigabytes_per_second};
        if (representative_rows == nullptr ||
            std::ranges::any_of(*representative_rows, [](const BenchmarkRow* row) {
                return !row->bytes_per_second && row->error.empty();
            })) {
            ++omitted_counts[family_name + ": bytes_per_second is missing"];
        } else if (!try_parse_benchmark_arguments(name_fields, *family,
                                                  *representative_rows->front(), result)) {
            ++omitted_counts[family_name +
                             ": cannot parse the devices and size from the benchmark name"];
        } else {
            add_benchmark_results(std::move(result), contains_text(family_name, "Duplex"),
                                  *representative_rows, output);
        }
    }
    for (const auto& [message, count] : omitted_counts) {
        output.omitted_cases.push_back(
            fmt::format("{} ({})", message, format_count(count, "case")));
    }
}

}  // namespace linkmeter::comm_scope
