#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "cli/command.hpp"
#include "cli/measurement_options.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "os/subprocess.hpp"
#include "reports/advice/advice_report.hpp"
#include "util/errors.hpp"
#include "workflow/rank_launch.hpp"

namespace linkmeter {
namespace {

// The exit codes that POSIX shells use.
constexpr int exit_not_executable = 126;
constexpr int exit_not_found = 127;

class ExecCommand final : public Command {
public:
    [[nodiscard]] std::string get_name() const override { return "exec"; }
    [[nodiscard]] std::string get_summary() const override {
        return "Bind this rank to its GPU, CPU cores, NUMA node and NIC, then execute a program";
    }

    Options get_options() override {
        return {{"--run", "RUN.json", "Use the measurements in this run file", &run_file_},
                make_gpu_option(gpu_selectors_),
                {"--all-visible", "",
                 "Keep the job's other GPUs visible after the rank's own, for GPU-aware MPI",
                 &keep_all_gpus_visible_},
                {"--dry-run", "", "Print the bindings without starting the program", &is_dry_run_},
                {"--ranks", "N", "With --dry-run and no launcher, plan for N ranks", &rank_count_},
                output_.make_format_option(),
                {"--", "PROGRAM ...", "The program and its arguments", &program_arguments_}};
    }

    int execute_command(Platform& platform) override {
        if (program_arguments_.empty() && !is_dry_run_) {
            throw InputError("exec requires a program: linkmeter exec -- PROGRAM ...");
        }
        if (rank_count_ && !is_dry_run_) {
            throw InputError("--ranks requires --dry-run: use mpirun or srun to start ranks");
        }
        output_.prepare_destinations("");
        const RankLaunchRequest request{
            .run_file = run_file_,
            .options = {.gpu_selectors = split_option_values(gpu_selectors_, "--gpu"),
                        .keeps_all_gpus_visible = keep_all_gpus_visible_}};
        if (is_dry_run_) {
            const auto rank_count =
                rank_count_
                    ? std::optional(parse_count(*rank_count_, "--ranks", max_local_rank_count))
                    : std::nullopt;
            output_.write_report(plan_rank_bindings(platform, request, rank_count).table);
            return exit_ok;
        }
        std::ranges::for_each(bind_current_rank(platform, request), log_message);
        const int exec_errno = exec_program(program_arguments_);
        log_message(fmt::format("cannot run {}: {}", program_arguments_.front(),
                                std::generic_category().message(exec_errno)));
        return exec_errno == ENOENT ? exit_not_found : exit_not_executable;
    }

private:
    Option::Value run_file_;
    Option::Values gpu_selectors_;
    bool keep_all_gpus_visible_ = false;
    bool is_dry_run_ = false;
    Option::Value rank_count_;
    Option::Values program_arguments_;
    FormattedOutput<LaunchTable> output_{{{"text", ".txt", format_launch_text},
                                          {"json", ".json", [](const LaunchTable& table, bool) {
                                               return format_launch_json(table);
                                           }}}};
};

}  // namespace

std::unique_ptr<Command> make_exec_command() {
    return std::make_unique<ExecCommand>();
}

}  // namespace linkmeter
