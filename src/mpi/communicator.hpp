#pragma once

#include <mpi.h>

#include <chrono>
#include <list>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/machine.hpp"
#include "os/deadline.hpp"

// Between startup and finalization, no call here is collective or waits without a deadline, so a
// hung rank delays only the ranks that communicate with it.

namespace linkmeter::mpi {

using Clock = std::chrono::steady_clock;

struct TimeoutError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

double get_seconds_since(Clock::time_point start_time);
/// Throws with the MPI error string unless `error_code` is MPI_SUCCESS.
void check_mpi_result(int error_code);
/// Waits until `request`, which transfers `bytes`, is complete. Busy-waits for accurate timing, but
/// sleeps between polls once the transfer is slower than 0.1 GB/s.
/// Throws TimeoutError at `deadline`.
void wait_for_request(MPI_Request& request, std::size_t bytes, Deadline deadline);

/// May be called before MPI_Init.
std::string get_library_version();
/// Returns true if the MPI library reports GPU buffer support for `vendor`.
bool supports_gpu_buffers(Vendor vendor);

/// Returns this process's rank.
int initialize_mpi();
/// A collective call: every rank must make it.
void finalize_mpi();
/// Returns the `text` of every rank, indexed by rank. A collective call: every rank must make it.
std::vector<std::string> gather_from_all_ranks(const std::string& text);

/// Sends and receives text messages between ranks. A channel is an MPI tag below `first_case_tag`.
class Mailbox {
public:
    struct ReceivedMessage {
        int source_rank = 0;
        std::string text;
    };

    static constexpr int first_case_tag = 16;

    /// Does not block on a slow receiver.
    void send_message(int channel, const std::string& text, const std::vector<int>& ranks);
    /// Polls `channel`, sleeping between polls. Returns nullopt after `timeout_seconds`.
    std::optional<ReceivedMessage> receive_message(int channel, double timeout_seconds);
    /// Advances the pending sends. Returns true while any send is incomplete.
    bool poll_pending_sends();

private:
    struct PendingSend {
        std::string text;
        std::vector<MPI_Request> requests;
    };

    std::optional<ReceivedMessage> receive_probed_message(const MPI_Status& probe_status);

    std::list<PendingSend> pending_sends_;
    /// Buffers of receives that have not completed. The MPI library may still write to them.
    std::list<std::string> incomplete_receives_;
};

}  // namespace linkmeter::mpi
