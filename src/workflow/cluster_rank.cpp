#include "workflow/cluster_rank.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "cluster/job_startup.hpp"
#include "cluster/launcher.hpp"
#include "cluster/local_rank_lock.hpp"
#include "cluster/network_probe.hpp"
#include "launch/process_binding.hpp"
#include "model/run_file.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/utc_time.hpp"
#include "workflow/node_run_file.hpp"

namespace linkmeter {
namespace {

using namespace std::chrono_literals;

/// One rank of `linkmeter cluster`. On each node, the rank in slot 0 of `rank_lock_` is the
/// measuring rank: it runs the node probes and owns the run file. The node's other ranks are spare
/// ranks, which only execute network transfers. One measuring rank is the coordinator of
/// `barrier_`.
class ClusterRank {
public:
    ClusterRank(Platform& platform, const ClusterJob& job, ClusterRunFiles& files)
        : job_(&job),
          files_(&files),
          run_{.host_name = platform.get_host_name(),
               .start_time = format_current_time(),
               .is_simulated = platform.is_simulated()},
          mpi_process_(job.helper_path, interrupts_, case_timeout_seconds_),
          rank_lock_(files.get_path(run_.host_name)) {
        if (is_launcher_incompatible(launch_info_, environment_,
                                     mpi_process_.get_library_version())) {
            throw InputError(
                format_launcher_mismatch(launch_info_, mpi_process_.get_library_version()));
        }
        // Only rank 0 and one rank per node validate the options, to limit the load on the file
        // server. The run file directory is created first, because reports may be written there
        // too.
        if (rank_lock_.get_slot_index() == 0 || launch_info_.rank == 0) {
            files.create_parent_directory(run_.host_name);
            job.prepare_report();
        }
    }

    Verdict run_rank() {
        try {
            if (rank_lock_.get_slot_index() == 0) {
                measure_node();
                join_mpi_job({});
            } else {
                rank_lock_.wait_for_release(join_deadline_, interrupts_);
                join_mpi_job(select_rail());
            }
            if (!rank_table_->own_node_index) {
                return serve_until_finished(mpi_process_, job_deadline_) ? Verdict::ok
                                                                         : Verdict::unknown;
            }
            measure_network();
            return complete_run();
        } catch (const JobInterruptedError& interruption) {
            return handle_signal(interruption.what());
        } catch (const ConnectionLostError& error) {
            return handle_connection_loss(error.what());
        }
    }

private:
    [[nodiscard]] bool is_coordinator() const {
        return barrier_ && barrier_->get_coordinator_index() == rank_table_->own_node_index;
    }
    [[nodiscard]] bool is_run_file_owner() const {
        return rank_table_ ? rank_table_->own_node_index.has_value()
                           : rank_lock_.get_slot_index() == 0;
    }

    /// Saves `run_` with `own_failure` appended and, on the coordinator, a failure result for each
    /// lost node. Returns the JSON text.
    std::string save_run(const std::optional<Result>& own_failure) {
        std::vector<Result> failure_results;
        for (const int node_index :
             is_coordinator() ? barrier_->get_lost_node_indices() : std::set<int>{}) {
            failure_results.push_back(make_node_failure_result(
                NodeFailureKind::lost, run_.host_name, rank_table_->nodes[node_index].host,
                "the node's rank stopped responding to the other ranks"));
        }
        if (own_failure) {
            failure_results.push_back(*own_failure);
        }
        return run_file_.save_run(failure_results);
    }

    void measure_node() {
        const auto local_job = read_local_job(environment_, get_process_cpus(), find_launcher);
        bind_process(0, get_job_cpus(local_job, environment_, widen_affinity_to_cpuset()));
        run_file_.save_initial_run("the node probes");
        const auto record_probe_error = [&](Status status, const std::exception& error) {
            // The error belongs to no single probe.
            const Result result{.probe = OpenEnum<ProbeId>::parse_name("node")};
            mark_unmeasured(run_.results.emplace_back(result), status, to_reason(error));
        };
        // Exiting on an error here would make the launcher end the job on all other nodes.
        try {
            run_ = job_->measure_node(job_->timeout_seconds / 2, interrupts_);
        } catch (const InputError& error) {
            record_probe_error(Status::skipped, error);
        } catch (const std::runtime_error& error) {
            record_probe_error(Status::failed, error);
        }
        if (run_.outcome == Outcome::interrupted) {
            throw JobInterruptedError();
        }
        run_.versions["mpi"] = get_mpi_library_name(mpi_process_.get_library_version());
        if (const auto driver = detect_gpudirect_driver(run_.machine, "/");
            !driver.empty() && !run_.is_simulated) {
            run_.versions[gpudirect_key] = driver;
        }
        save_run(run_file_.make_unfinished_result("MPI initialization"));
        rank_lock_.release_waiting_ranks();
    }

    /// Returns the NIC port to which this spare rank binds, or "" for none. The node's ports are
    /// read from the run file that the measuring rank has saved.
    std::string select_rail() {
        if (job_->rails.empty()) {
            return {};
        }
        try {
            run_.machine = load_run(files_->get_path(run_.host_name)).machine;
        } catch (const InputError&) {
            return {};
        }
        return select_rail_for_slot(resolve_rails(run_.machine, job_->rails),
                                    rank_lock_.get_slot_index());
    }

    void join_mpi_job(const std::string& rail) {
        const bool is_measuring_rank = rank_lock_.get_slot_index() == 0;
        const auto rank_table =
            join_job(mpi_process_, run_, is_measuring_rank, rail, join_deadline_);
        if (rank_table.rank_count == 1 && launch_info_.rank_count > 1) {
            if (is_measuring_rank) {
                run_file_.save_run({run_file_.make_failure_result(
                    NodeFailureKind::disconnected,
                    "the job was started by the launcher of a different MPI library")});
            }
            throw InputError(
                format_launcher_mismatch(launch_info_, mpi_process_.get_library_version()));
        }
        rank_table_ = rank_table;
    }

    void measure_network() {
        std::vector<int> ranks;
        std::ranges::transform(rank_table_->nodes, std::back_inserter(ranks),
                               &ClusterNode::measuring_rank);
        barrier_.emplace(mpi_process_, ranks, *rank_table_->own_node_index,
                         last_case_start_deadline_);
        NodeRanks node_ranks(mpi_process_, rank_table_->own_rank);
        if (is_coordinator()) {
            job_->log_message(
                fmt::format("{} measured, using {} of {}", format_count(ranks.size(), "node"),
                            format_count(rank_table_->rank_count, "rank"),
                            get_mpi_library_name(mpi_process_.get_library_version())));
        }
        NetworkProbe probe(
            run_, *rank_table_, node_ranks, *barrier_, case_timeout_seconds_,
            [&](const std::string& stage) { save_run(run_file_.make_unfinished_result(stage)); });
        if (job_->network_request) {
            probe.record_unbound_rails(resolve_rails(run_.machine, job_->rails));
            probe.measure_network(*job_->network_request);
        }
        probe.poll_ranks();
    }

    /// MPI_Finalize would hang after a stalled transfer or a stalled rank.
    [[nodiscard]] bool can_finalize_mpi() const {
        return std::ranges::none_of(run_.results, [](const Result& result) {
            return result.probe == ProbeId::network &&
                   (result.is_stalled ||
                    (result.status == Status::failed && result.metric != Metric::none));
        });
    }

    Verdict complete_run() {
        const auto run_json = save_run(std::nullopt);
        is_run_complete_ = true;
        if (is_coordinator()) {
            return gather_runs_and_write_report();
        }
        // The second message field tells the coordinator whether this rank can call MPI_Finalize.
        mpi_process_.send_message(
            Channel::runs, {run_json, can_finalize_mpi() ? "1" : "0"},
            {rank_table_->nodes[barrier_->get_coordinator_index()].measuring_rank});
        return mpi_process_.receive_message(Channel::commands, job_deadline_)
                   ? finalize_mpi({}, Verdict::ok)
                   : Verdict::unknown;
    }

    Verdict gather_runs_and_write_report() {
        const auto& nodes = rank_table_->nodes;
        const auto other_ranks = barrier_->get_other_ranks();
        bool can_all_ranks_finalize =
            can_finalize_mpi() && other_ranks.size() + 1 == rank_table_->hosts.size();
        for (std::size_t received_count = 0; received_count < other_ranks.size();
             ++received_count) {
            const auto message =
                mpi_process_.receive_message(Channel::runs, make_deadline(case_timeout_seconds_));
            can_all_ranks_finalize &= message && message->fields.at(1) == "1";
            if (!message) {
                break;
            }
            files_->save_run(
                std::ranges::find(nodes, message->source_rank, &ClusterNode::measuring_rank)->host,
                message->fields.at(0));
        }
        const auto verdict = write_report();
        if (can_all_ranks_finalize) {
            return finalize_mpi(other_ranks, verdict);
        }
        job_->log_message("aborting the MPI job, because not all ranks could finish");
        // Wait for the launcher to forward buffered output, which MPI_Abort may discard.
        std::this_thread::sleep_for(300ms);
        mpi_process_.execute_command({"abort", std::to_string(static_cast<int>(verdict))},
                                     make_deadline(case_timeout_seconds_));
        return verdict;
    }

    Verdict finalize_mpi(std::vector<int> ranks, Verdict verdict) {
        std::ranges::copy(rank_table_->nodes[*rank_table_->own_node_index].spare_ranks,
                          std::back_inserter(ranks));
        mpi_process_.send_message(Channel::commands, {"finish"}, ranks);
        mpi_process_.finalize_mpi();
        return verdict;
    }

    Verdict write_report() {
        if (!reported_verdict_) {
            const auto& hosts = rank_table_ ? rank_table_->hosts : launch_info_.hosts;
            reported_verdict_ = job_->write_report(
                files_->list_written_files(rank_table_ ? hosts : std::vector<std::string>{}),
                hosts);
            job_->log_message("the per-node run files are " + files_->get_path_template());
        }
        return *reported_verdict_;
    }

    /// Saves the run and, on one rank, writes the report. Open MPI sends SIGKILL 1 s after the
    /// signal, or as soon as any rank exits, so the reporting rank waits 300 ms for the run files
    /// and the other ranks delay their exit by 900 ms.
    Verdict handle_signal(const std::string& reason) {
        if (is_run_file_owner() && !is_run_complete_) {
            save_run(run_file_.make_failure_result(NodeFailureKind::interrupted, reason));
        }
        // If 3 case timeouts have passed since the last barrier, this rank was suspended and
        // another node has replaced it as the coordinator.
        const bool should_write_report =
            rank_table_ ? is_coordinator() &&
                              barrier_->get_seconds_since_release() < 3 * case_timeout_seconds_
                        : launch_info_.rank == 0;
        std::this_thread::sleep_for(should_write_report ? 300ms : 900ms);
        return should_write_report ? write_report() : Verdict::ok;
    }

    /// Records the lost connection and waits before it returns, because the launcher ends the whole
    /// job when one rank exits. The reporting rank wakes one case timeout before the other ranks.
    Verdict handle_connection_loss(const std::string& error_message) {
        if (reported_verdict_) {
            return *reported_verdict_;
        }
        const auto reason =
            rank_table_ ? error_message : "MPI initialization failed: " + error_message;
        if (!is_run_complete_) {
            job_->log_message(fmt::format("{}: {}", run_.host_name, reason));
        }
        if (is_run_file_owner() && !is_run_complete_) {
            // A disconnected node cannot tell which other nodes failed, so only its own failure is
            // saved.
            run_file_.save_run(
                {run_file_.make_failure_result(NodeFailureKind::disconnected, reason)});
        }
        const bool should_write_report =
            rank_table_ ? rank_table_->own_node_index == 0 : launch_info_.rank == 0;
        const bool are_other_nodes_running =
            rank_table_ && (rank_table_->nodes.size() > 1 || !should_write_report);
        const double remaining_seconds = are_other_nodes_running ? get_seconds_until(job_deadline_)
                                                                 : 1.5 * case_timeout_seconds_;
        try {
            sleep_until(make_deadline(remaining_seconds -
                                      (should_write_report ? case_timeout_seconds_ : 0)),
                        interrupts_);
        } catch (const JobInterruptedError&) {
            if (are_other_nodes_running) {
                return Verdict::ok;
            }
        }
        return should_write_report ? write_report() : Verdict::unknown;
    }

    const ClusterJob* job_;
    ClusterRunFiles* files_;
    /// The timeout of one network case.
    double case_timeout_seconds_ = std::clamp(job_->timeout_seconds / 18, 0.5, 10.0);
    /// The deadline for MPI initialization. The node probes use the first half of the job's
    /// timeout.
    Deadline join_deadline_ =
        make_deadline((job_->timeout_seconds / 2) + (2 * case_timeout_seconds_));
    /// No network case starts after this deadline. The remaining 5 case timeouts are reserved for
    /// replacing a failed coordinator and gathering the run files.
    Deadline last_case_start_deadline_ =
        make_deadline(job_->timeout_seconds - (5 * case_timeout_seconds_));
    Deadline job_deadline_ = make_deadline(job_->timeout_seconds);
    Environment environment_ = read_process_environment();
    LaunchInfo launch_info_ = read_launch_info(environment_);
    Run run_;
    NodeRunFile run_file_{*files_, run_, job_->log_message};
    InterruptMonitor interrupts_;
    MpiProcess mpi_process_;
    LocalRankLock rank_lock_;
    std::optional<RankTable> rank_table_;
    std::optional<NodeBarrier> barrier_;
    std::optional<Verdict> reported_verdict_;
    bool is_run_complete_ = false;
};

}  // namespace

Verdict run_cluster_rank(Platform& platform, const ClusterJob& job, ClusterRunFiles& files) {
    // MPICH's launcher sends SIGUSR1 to the surviving ranks when one rank dies.
    std::signal(SIGUSR1, SIG_IGN);
    return ClusterRank(platform, job, files).run_rank();
}

}  // namespace linkmeter
