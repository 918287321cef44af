#include <set>

#include "model/imported.hpp"
#include "model/json_reader.hpp"
#include "model/reason_migration.hpp"
#include "model/run_fields.hpp"
#include "model/run_file.hpp"
#include "os/file_input.hpp"
#include "util/json_syntax.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {

// These limits are far above any real host. They bound the running time of analysis rules that are
// quadratic in the element count.
template <>
constexpr std::size_t json::max_item_count<Result> = 100'000;
template <>
constexpr std::size_t json::max_item_count<Link> = 4096;
template <>
constexpr std::size_t json::max_item_count<ComponentHealth> = 4096;
template <>
constexpr std::size_t json::max_item_count<Package> = 1024;
template <>
constexpr std::size_t json::max_item_count<NumaNode> = 1024;
template <>
constexpr std::size_t json::max_item_count<PciDevice> = 1024;
template <>
constexpr std::size_t json::max_item_count<NicPort> = 1024;
template <>
constexpr std::size_t json::max_item_count<Switch> = 1024;
template <>
constexpr std::size_t json::max_item_count<Gpu> = 256;
template <>
constexpr std::size_t json::max_item_count<GpuPartition> = 256;

namespace {

constexpr std::size_t max_run_file_bytes = 64 * MiB;
constexpr int max_json_depth = 32;

json::Element parse_document(simdjson::dom::parser& parser, std::string_view text) {
    json::Element document;
    auto error = parser.allocate(text.size(), max_json_depth + 1);
    if (error == simdjson::SUCCESS) {
        error = parser.parse(text.data(), text.size()).get(document);
    }
    if (error != simdjson::SUCCESS) {
        // simdjson does not report the error position.
        const auto message = error == simdjson::EMPTY
                                 ? "the file is empty"
                                 : json::find_syntax_error(text, max_json_depth);
        throw InputError(message.empty() ? simdjson::error_message(error) : message);
    }
    return document;
}

void check_schema(json::Element document) {
    json::Element schema;
    if (document["schema"].get(schema) != simdjson::SUCCESS) {
        throw InputError("not a linkmeter run file: the field \"schema\" is missing");
    }
    if (double schema_version = 0;
        schema.get(schema_version) != simdjson::SUCCESS || schema_version != run_schema_version) {
        throw InputError(
            fmt::format("unsupported schema {:.40}: this version of linkmeter reads schema {}",
                        simdjson::minify(schema), run_schema_version));
    }
}

void check_result(const Result& result, std::size_t index) {
    const bool is_measured = result.status == Status::measured;
    if (is_measured != result.value.has_value()) {
        throw InputError(fmt::format("results[{}] is {} but has {} value", index,
                                     get_name(result.status), is_measured ? "no" : "a"));
    }
}

/// Marks the endpoints of a network result as hosts. The run file does not store an endpoint's
/// kind, and a host name such as "gpu1" would otherwise be taken for a component id.
void mark_host_endpoints(Result& result) {
    if (result.probe == ProbeId::network) {
        result.source = ComponentId::make_host(result.source);
        result.destination = ComponentId::make_host(result.destination);
    }
}

/// Rejects core and lane counts that could overflow an int when they are summed.
void check_counts(const Machine& machine) {
    static constexpr int max_count = 65'536;
    const auto check_count = [](int count, std::string_view description) {
        if (count > max_count) {
            throw InputError(
                fmt::format("{} of {} exceeds the limit of {}", description, count, max_count));
        }
    };
    for (const auto& package : machine.packages) {
        check_count(package.core_count, "a package's core count");
    }
    for (const auto& link : machine.links) {
        check_count(link.max_mode.lane_count, "a link's lane count");
    }
}

/// Rejects a result whose endpoint or executor is not in `run.machine`. Such a result would be
/// silently omitted from reports and from the verdict.
void check_component_ids(const Run& run) {
    // A history baseline has no profile, and keeps results for NUMA nodes that no longer exist.
    if (run.profile.empty()) {
        return;
    }
    std::set<std::string_view> component_ids{""};
    if (is_imported(run)) {
        component_ids.insert({unknown_host_memory_id, all_peers_id});
    }
    for (const auto& gpu : run.machine.gpus) {
        component_ids.insert(gpu.id);
    }
    for (const auto& numa_node : run.machine.numa_nodes) {
        component_ids.insert(numa_node.id);
    }
    for (std::size_t i = 0; i < run.results.size(); ++i) {
        const auto& result = run.results[i];
        if (result.status == Status::skipped || result.source.get_kind() == ComponentKind::host) {
            continue;
        }
        for (const auto* id : {&result.source, &result.destination, &result.executor}) {
            if (!component_ids.contains(id->get_name())) {
                throw InputError(
                    fmt::format("results[{}] refers to '{:.40}', but no GPU or NUMA node in "
                                "\"machine\" has that id",
                                i, sanitize_text(*id)));
            }
        }
    }
}

}  // namespace

Run parse_run(std::string_view json) {
    simdjson::dom::parser parser;
    const auto document = parse_document(parser, json);
    check_schema(document);
    Run run;
    std::size_t listed_cpu_count = 0;
    json::read_value(document, run, {&listed_cpu_count});
    check_counts(run.machine);
    for (std::size_t i = 0; i < run.results.size(); ++i) {
        check_result(run.results[i], i);
        mark_host_endpoints(run.results[i]);
    }
    infer_missing_reason_codes(run);
    return run;
}

Run load_run(const std::filesystem::path& path) {
    const auto content = read_input_file(path, max_run_file_bytes);
    try {
        auto run = parse_run(content);
        check_component_ids(run);
        return run;
    } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", path.string(), error.what()));
    }
}

}  // namespace linkmeter
