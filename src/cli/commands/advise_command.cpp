#include "cli/command.hpp"
#include "cli/measurement_options.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "model/run_file.hpp"
#include "reports/advice/advice_report.hpp"
#include "topology/topology_file.hpp"
#include "util/errors.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

class AdviseCommand final : public Command {
public:
    [[nodiscard]] std::string get_name() const override { return "advise"; }
    [[nodiscard]] std::string get_summary() const override {
        return "Recommend GPU, CPU, NUMA and NIC bindings, and print launch commands";
    }

    Options get_options() override {
        return concatenate_options(
            {{{"run", "RUN.json", "Use this saved run instead of measuring", &run_file_},
              {"-i,--input", "NODE.xml", "Use the theoretical peaks of this hwloc XML file",
               &topology_file_},
              {"--gpus", "N", "Also select the best set of N GPUs", &gpu_count_},
              {"--reuse", "N,...",
               "Number of times that a kernel reads the data (default: 1,2,8,64)", &reuse_counts_},
              make_timeout_option(timeout_, default_timeout)},
             output_.get_options()});
    }

    int execute_command(Platform& platform) override {
        const auto gpu_count = gpu_count_
                                   ? std::optional<std::size_t>(parse_count(*gpu_count_, "--gpus"))
                                   : std::nullopt;
        const auto reuse_counts = parse_reuse_counts(reuse_counts_);
        const auto timeouts = make_timeouts(parse_seconds(timeout_.value_or(default_timeout)));
        const auto write_advice = [&](const Run& run, AdviceSource advice_source,
                                      const std::string& file) {
            output_.write_report({&run, compute_advice(run, gpu_count), advice_source, file,
                                  compute_strategy_advice(run, reuse_counts)});
        };
        if (run_file_ && topology_file_) {
            throw InputError("advise accepts a run file or --input, not both");
        }
        if (const auto file = run_file_ ? run_file_ : topology_file_) {
            const auto run = run_file_ ? load_run(*file) : load_topology_file(*file);
            output_.prepare_destinations(run.host_name);
            write_advice(run, run_file_ ? AdviceSource::run_file : AdviceSource::topology_file,
                         *file);
            return exit_ok;
        }
        output_.prepare_destinations(platform.get_host_name());
        const Job job{.request = Request{.profile = Profile::quick,
                                         .probe_names = {"affinity", "peer", "unified_memory"}}};
        const InterruptMonitor interrupts;
        const auto run = supervise_job(platform, job, timeouts, interrupts, make_progress_bar());
        write_advice(run, AdviceSource::measurement, "");
        return get_measurement_exit_code(run);
    }

private:
    static constexpr const char* default_timeout = "3m";

    Option::Value run_file_;
    Option::Value topology_file_;
    Option::Value gpu_count_;
    Option::Values reuse_counts_;
    Option::Value timeout_;
    FormattedOutput<AdviceReport> output_{{{"text", ".txt", format_advice_text},
                                           {"json", ".json", [](const AdviceReport& report, bool) {
                                                return format_advice_json(report);
                                            }}}};
};

}  // namespace

std::unique_ptr<Command> make_advise_command() {
    return std::make_unique<AdviseCommand>();
}

}  // namespace linkmeter
