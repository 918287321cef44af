#include "run/supervisor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "platform/measurement_lock.hpp"
#include "run/run_builder.hpp"
#include "run/worker.hpp"

namespace linkmeter {
namespace {

using Kind = WorkerMessage::Kind;
using std::chrono::steady_clock;

/// Starts workers and enforces their timeouts.
class Supervisor {
public:
    Supervisor(Platform& platform, const Job& job, const Timeouts& timeouts,
               const InterruptMonitor& interrupts, ProgressCallback report_progress)
        : platform_(&platform),
          timeouts_(timeouts),
          interrupts_(&interrupts),
          report_progress_(std::move(report_progress)),
          run_builder_(platform, job),
          measurement_lock_(job.request ? platform.get_lock_directory() : "") {}

    Run run_job() && {
        acquire_measurement_lock();
        run_builder_.skip_stuck_drivers();
        while (run_builder_.needs_worker()) {
            supervise_worker();
        }
        return std::move(run_builder_).finish_run();
    }

private:
    enum class WorkerOutcome : std::uint8_t { completed, crashed, stalled, aborted };

    /// Two runs share links and host memory even on different GPUs. A run that cannot acquire the
    /// lock only discovers the node.
    void acquire_measurement_lock() {
        const auto deadline = make_deadline(std::min(30.0, timeouts_.total_seconds / 2));
        while (!measurement_lock_.try_lock()) {
            if (interrupts_->read_signal() == InterruptMonitor::Cause::stop) {
                handle_interrupt();
                return;
            }
            if (steady_clock::now() >= deadline) {
                run_builder_.skip_busy_node("another linkmeter process is measuring this node");
                return;
            }
            if (report_progress_) {
                report_progress_(0, 1, "waiting for another linkmeter process to finish");
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
    }

    void handle_interrupt() {
        run_builder_.abort_run(Outcome::interrupted,
                               {ReasonCode::interrupted, "the run was interrupted"});
    }

    void supervise_worker() {
        const auto& config = run_builder_.prepare_worker_config();
        Subprocess worker([&](const Subprocess::SendFunction& send_text) {
            run_worker(*platform_, config,
                       [&](const WorkerMessage& message) { send_text(encode_message(message)); });
        });
        const auto outcome = receive_messages(worker);
        // Releasing many GPUs takes seconds, so a worker has 10 s to exit, or 0.5 s if it stalled.
        const auto exit_description = worker.terminate_child(
            std::min(make_deadline(outcome == WorkerOutcome::stalled ? 0.5 : 10),
                     std::max(run_deadline_, make_deadline(0.2))));
        if (!exit_description) {
            run_builder_.add_note(
                fmt::format("Worker process {} has not exited after SIGKILL", worker.get_pid()));
        }
        if (outcome == WorkerOutcome::stalled) {
            run_builder_.handle_worker_failure(
                true, fmt::format("made no progress for {:g} s", get_step_timeout()));
        } else if (outcome == WorkerOutcome::crashed && worker.was_oom_killed()) {
            run_builder_.handle_oom_kill();
        } else if (outcome == WorkerOutcome::crashed) {
            run_builder_.handle_worker_failure(
                false, exit_description.value_or("closed its socket unexpectedly"));
        }
    }

    [[nodiscard]] double get_step_timeout() const {
        return run_builder_.is_measuring() ? timeouts_.stall_seconds : timeouts_.startup_seconds;
    }

    WorkerOutcome receive_messages(Subprocess& worker) {
        for (;;) {
            const auto stall_deadline = make_deadline(get_step_timeout());
            const auto [kind, text] = worker.receive_event(std::min(stall_deadline, work_deadline_),
                                                           interrupts_->get_descriptor());
            if (kind == Subprocess::EventKind::signal &&
                interrupts_->read_signal() == InterruptMonitor::Cause::stop) {
                handle_interrupt();
                return WorkerOutcome::aborted;
            }
            if (kind == Subprocess::EventKind::exited) {
                return WorkerOutcome::crashed;
            }
            if (kind == Subprocess::EventKind::timeout && stall_deadline < work_deadline_) {
                return WorkerOutcome::stalled;
            }
            if (kind == Subprocess::EventKind::message && !handle_message(decode_message(text))) {
                return WorkerOutcome::completed;
            }
            if (steady_clock::now() >= work_deadline_) {
                run_builder_.abort_run(
                    Outcome::out_of_time,
                    {ReasonCode::run_timeout, fmt::format("the run exceeded its timeout of {:g} s",
                                                          timeouts_.total_seconds)});
                return WorkerOutcome::aborted;
            }
        }
    }

    /// Returns false once the worker has finished.
    bool handle_message(const WorkerMessage& message) {
        run_builder_.handle_message(message);
        const auto kind = message.kind;
        if (report_progress_ && (kind == Kind::driver_start || kind == Kind::context_creation ||
                                 kind == Kind::gpu_retest || kind == Kind::case_start)) {
            const auto [completed_count, total_count] = run_builder_.get_progress();
            report_progress_(completed_count, total_count, run_builder_.describe_current_step());
        }
        return kind != Kind::done;
    }

    Platform* platform_;
    Timeouts timeouts_;
    const InterruptMonitor* interrupts_;
    ProgressCallback report_progress_;
    RunBuilder run_builder_;
    MeasurementLock measurement_lock_;
    Deadline run_deadline_ = make_deadline(timeouts_.total_seconds);
    /// Precedes `run_deadline_` by the time needed to stop the worker and write the output files.
    Deadline work_deadline_ =
        make_deadline(timeouts_.total_seconds - std::min(0.5, timeouts_.total_seconds / 10));
};

}  // namespace

Timeouts make_timeouts(double total_seconds) {
    return {.total_seconds = total_seconds,
            .stall_seconds = std::clamp(total_seconds / 2, 1.0, 10.0)};
}

Run supervise_job(Platform& platform, const Job& job, const Timeouts& timeouts,
                  const InterruptMonitor& interrupts, const ProgressCallback& report_progress) {
    return Supervisor(platform, job, timeouts, interrupts, report_progress).run_job();
}

}  // namespace linkmeter
