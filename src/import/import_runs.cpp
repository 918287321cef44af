#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "import/gpu_mapper.hpp"
#include "import/import.hpp"
#include "model/case_key.hpp"
#include "model/imported.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using OutputList = std::vector<const ImportedOutput*>;

/// Throws InputError if two files have a value for the same case and either file lacks a host name,
/// because such files are probably from different hosts.
void require_single_host(const OutputList& outputs) {
    std::map<CaseKey, const ImportedOutput*> outputs_by_case;
    for (const auto* output : outputs) {
        for (const auto& result : output->results) {
            if (!result.value) {
                continue;
            }
            const auto key = make_case_key({}, result, KeyScope::fleet);
            const auto* first_output = outputs_by_case.emplace(key, output).first->second;
            if (first_output->input_name != output->input_name &&
                (first_output->host.empty() || output->host.empty())) {
                throw InputError(fmt::format(
                    "{} and {} both contain '{}' and may be from different hosts; "
                    "import them separately, or set the host name with --host",
                    first_output->input_name, output->input_name, describe_case(result)));
            }
        }
    }
}

std::map<std::string, OutputList> group_outputs_by_host(const std::vector<ImportedOutput>& outputs,
                                                        const ImportOptions& options) {
    std::map<std::string, OutputList> outputs_by_host;
    for (const auto& output : outputs) {
        outputs_by_host[output.host].push_back(&output);
    }
    const auto named_host_count = outputs_by_host.size() - outputs_by_host.count("");
    if (named_host_count > 1 && !options.host.empty()) {
        throw InputError(fmt::format(
            "--host requires results from one host, but the input has {} hosts", named_host_count));
    }
    if (named_host_count > 1) {
        for (const auto* output : outputs_by_host[""]) {
            if (!output->results.empty()) {
                throw InputError(fmt::format(
                    "{} has no host name, and the other inputs have {} hosts; import it separately",
                    output->input_name, named_host_count));
            }
        }
        outputs_by_host.erase("");
        return outputs_by_host;
    }
    OutputList all_outputs(outputs.size());
    std::ranges::transform(outputs, all_outputs.begin(),
                           [](const ImportedOutput& output) { return &output; });
    if (options.host.empty()) {
        require_single_host(all_outputs);
    }
    for (const auto& host_name :
         {options.host, outputs_by_host.rbegin()->first, options.topology.value_or(Run{}).host_name,
          std::filesystem::path(all_outputs.front()->input_name).stem().string()}) {
        if (!host_name.empty()) {
            return {{host_name, all_outputs}};
        }
    }
    return {{"imported", all_outputs}};
}

/// Copies the versions, earliest start time and notes of `outputs` to `run`. The notes that name
/// the tool and the input files come first, and the omitted cases last.
void add_provenance(const OutputList& outputs, Run& run) {
    std::map<std::string, std::set<std::string>> files_by_tool;
    std::vector<std::string> notes;
    for (const auto* output : outputs) {
        if (!output->results.empty()) {
            files_by_tool[output->tool].insert(
                std::filesystem::path(output->input_name).filename());
        }
        std::ranges::copy_if(output->versions, std::inserter(run.versions, run.versions.end()),
                             [](const auto& version) { return !version.second.empty(); });
        if (run.start_time.empty() ||
            (!output->start_time.empty() && output->start_time < run.start_time)) {
            run.start_time = output->start_time;
        }
        std::ranges::copy(output->notes, std::back_inserter(notes));
    }
    for (const auto& [tool, files] : files_by_tool) {
        notes.insert(
            notes.begin(),
            fmt::format(
                "Imported from {} ({}). linkmeter has neither measured nor verified these values.",
                tool, join_strings({files.begin(), files.end()}, ", ")));
    }
    std::ranges::copy(run.notes, std::back_inserter(notes));
    for (const auto* output : outputs) {
        for (const auto& omitted_case : output->omitted_cases) {
            notes.push_back(fmt::format("Not imported: {}.", omitted_case));
        }
    }
    std::set<std::string> seen_notes;
    run.notes.clear();
    std::ranges::copy_if(notes, std::back_inserter(run.notes),
                         [&](const std::string& note) { return seen_notes.insert(note).second; });
    // The run file reader limits the number of notes, so only the first 1000 are kept.
    truncate_messages(run.notes, 1000);
}

}  // namespace

std::vector<Run> import_runs(const std::vector<ImportedOutput>& outputs,
                             const ImportOptions& options) {
    std::vector<Run> runs;
    for (const auto& [host, host_outputs] : group_outputs_by_host(outputs, options)) {
        auto& run =
            runs.emplace_back(Run{.host_name = host, .profile = std::string(imported_profile)});
        map_outputs_to_machine(host_outputs,
                               options.topology ? &options.topology->machine : nullptr,
                               options.gpu_selectors, run);
        add_provenance(host_outputs, run);
    }
    return runs;
}

}  // namespace linkmeter
