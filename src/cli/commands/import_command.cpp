#include <fmt/core.h>

#include <algorithm>

#include "analysis/rules/evaluate_run.hpp"
#include "cli/command.hpp"
#include "cli/node_formats.hpp"
#include "cli/terminal.hpp"
#include "import/import.hpp"
#include "os/file_input.hpp"
#include "topology/topology_file.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t max_import_file_bytes = 64 * MiB;

class ImportCommand final : public Command {
public:
    [[nodiscard]] std::string get_name() const override { return "import"; }
    [[nodiscard]] std::string get_summary() const override {
        return "Convert nvbandwidth or Comm|Scope results to a run file";
    }

    Options get_options() override {
        const Options import_options{
            {"files", "FILE ...",
             "nvbandwidth text or JSON output, or Comm|Scope JSON output; - reads standard input",
             &files_},
            {"--topology", "NODE.xml", "The node's topology, from 'lstopo --whole-io NODE.xml'",
             &topology_file_},
            {"--gpu", "ID,...",
             "The GPUs that the tool numbered 0, 1, ..., if its output has no bus ids",
             &gpu_selectors_},
            {"--size", "SIZE",
             "The --bufferSize that nvbandwidth ran with, such as 64MiB (default: nvbandwidth's "
             "default)",
             &buffer_size_},
            {"--host", "NAME", "The host name (default: the name in the results)", &host_}};
        return concatenate_options({import_options, output_.get_options()});
    }

    int execute_command(Platform& /*platform*/) override {
        const auto options = make_import_options();
        std::vector<ImportedOutput> imported_outputs;
        for (const auto& file : files_) {
            const bool is_stdin = file == "-";
            std::ranges::move(parse_imported_outputs(read_input_file(is_stdin ? "/dev/stdin" : file,
                                                                     max_import_file_bytes),
                                                     is_stdin ? "stdin" : file, options),
                              std::back_inserter(imported_outputs));
        }
        const auto runs = import_runs(imported_outputs, options);
        if (runs.size() > 1 && !output_.has_per_host_files()) {
            throw InputError(
                fmt::format("the input has results of {} hosts: write one file per host with -o "
                            "%h.json, without --format json",
                            runs.size()));
        }
        std::vector formatted_outputs(runs.size(), output_);
        for (std::size_t run_index = 0; run_index < runs.size(); ++run_index) {
            formatted_outputs[run_index].prepare_destinations(runs[run_index].host_name);
        }
        for (std::size_t run_index = 0; run_index < runs.size(); ++run_index) {
            formatted_outputs[run_index].write_report(
                {runs[run_index], evaluate_run(runs[run_index])});
        }
        for (const auto& imported_output : imported_outputs) {
            for (const auto& description : imported_output.omitted_cases) {
                print_diagnostic(fmt::format("Not imported from {}: {}", imported_output.input_name,
                                             description));
            }
        }
        return exit_ok;
    }

private:
    [[nodiscard]] ImportOptions make_import_options() const {
        if (files_.empty()) {
            throw InputError("import requires at least one file (see linkmeter import --help)");
        }
        if (host_ && trim_whitespace(*host_).empty()) {
            throw InputError("--host is empty");
        }
        ImportOptions options{.host = host_.value_or(""),
                              .gpu_selectors = split_option_values(gpu_selectors_, "--gpu")};
        if (buffer_size_) {
            // A number without a unit is in MiB, as in nvbandwidth's --bufferSize.
            options.buffer_bytes = parse_size(
                parse_number<double>(*buffer_size_) ? *buffer_size_ + "MiB" : *buffer_size_);
        }
        if (topology_file_) {
            options.topology = load_topology_file(*topology_file_, OrdinalPolicy::as_exported);
        }
        return options;
    }

    Option::Values files_;
    Option::Value topology_file_;
    Option::Values gpu_selectors_;
    Option::Value buffer_size_;
    Option::Value host_;
    FormattedOutput<NodeReport> output_{make_report_formats()};
};

}  // namespace

std::unique_ptr<Command> make_import_command() {
    return std::make_unique<ImportCommand>();
}

}  // namespace linkmeter
