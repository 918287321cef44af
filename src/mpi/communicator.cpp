#include "mpi/communicator.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <thread>

#include "mpi/protocol.hpp"

namespace linkmeter::mpi {
namespace {

void sleep_for_seconds(double seconds) {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// A failed request counts as complete.
bool is_request_complete(MPI_Request& request) {
    int is_complete = 0;
    return MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE) != MPI_SUCCESS || is_complete != 0;
}

}  // namespace

double get_seconds_since(Clock::time_point start_time) {
    return std::chrono::duration<double>(Clock::now() - start_time).count();
}

void check_mpi_result(int error_code) {
    if (error_code != MPI_SUCCESS) {
        std::array<char, MPI_MAX_ERROR_STRING> text{};
        int length = 0;
        MPI_Error_string(error_code, text.data(), &length);
        const std::string message = text.data();
        throw std::runtime_error("MPI error: " + message.substr(0, message.find('\n')));
    }
}

void wait_for_request(MPI_Request& request, std::size_t bytes, Deadline deadline) {
    // Reading the clock on every poll would increase the measured latency.
    constexpr unsigned polls_per_clock_read = 256;
    Clock::time_point spin_deadline;
    for (std::uint64_t poll_count = 1;; ++poll_count) {
        int is_complete = 0;
        check_mpi_result(MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE));
        if (is_complete != 0) {
            return;
        }
        if (poll_count % polls_per_clock_read == 0) {
            if (Clock::now() >= deadline) {
                throw TimeoutError("the MPI transfer did not complete before its deadline");
            }
            if (poll_count == polls_per_clock_read) {
                spin_deadline = make_deadline(0.005 + (static_cast<double>(bytes) / 1e8));
            }
            // Give up the core, because the peer rank may be waiting to run on it.
            Clock::now() < spin_deadline ? std::this_thread::yield() : sleep_for_seconds(1e-3);
        }
    }
}

std::string get_library_version() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    return text.data();
}

bool supports_gpu_buffers(Vendor vendor) {
    // These are Open MPI and MPICH extensions that older releases lack.
    const auto query_support = [](const char* name) {
        auto* const query_function = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, name));
        return query_function != nullptr && query_function() == 1;
    };
    return (vendor == Vendor::nvidia && query_support("MPIX_Query_cuda_support")) ||
           (vendor == Vendor::amd &&
            (query_support("MPIX_Query_rocm_support") || query_support("MPIX_Query_hip_support")));
}

int initialize_mpi() {
    check_mpi_result(MPI_Init(nullptr, nullptr));
    check_mpi_result(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    int rank = 0;
    check_mpi_result(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    return rank;
}

void finalize_mpi() {
    // MPICH over UCX hangs if one rank has closed its connections before another rank enters
    // MPI_Finalize.
    check_mpi_result(MPI_Barrier(MPI_COMM_WORLD));
    sleep_for_seconds(0.1);
    check_mpi_result(MPI_Finalize());
}

std::vector<std::string> gather_from_all_ranks(const std::string& text) {
    int rank_count = 0;
    check_mpi_result(MPI_Comm_size(MPI_COMM_WORLD, &rank_count));
    const int size = static_cast<int>(text.size());
    std::vector<int> sizes(rank_count);
    check_mpi_result(MPI_Allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD));
    std::vector<int> offsets(rank_count);
    std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
    std::string gathered_text(offsets.back() + sizes.back(), '\0');
    check_mpi_result(MPI_Allgatherv(text.data(), size, MPI_CHAR, gathered_text.data(), sizes.data(),
                                    offsets.data(), MPI_CHAR, MPI_COMM_WORLD));
    std::vector<std::string> texts(rank_count);
    for (int rank = 0; rank < rank_count; ++rank) {
        texts[rank] = gathered_text.substr(offsets[rank], sizes[rank]);
    }
    return texts;
}

void Mailbox::send_message(int channel, const std::string& text, const std::vector<int>& ranks) {
    auto& pending_send = pending_sends_.emplace_back(PendingSend{text, {}});
    for (const int rank : ranks) {
        // An unreachable rank is detected later, by a timeout.
        if (MPI_Isend(pending_send.text.data(), static_cast<int>(text.size()), MPI_CHAR, rank,
                      channel, MPI_COMM_WORLD,
                      &pending_send.requests.emplace_back()) != MPI_SUCCESS) {
            pending_send.requests.pop_back();
        }
    }
    // Make progress now, because the next command may not call MPI for a long time.
    for (const auto deadline = make_deadline(0.05);
         !pending_send.requests.empty() && Clock::now() < deadline;) {
        std::erase_if(pending_send.requests, is_request_complete);
    }
}

bool Mailbox::poll_pending_sends() {
    std::erase_if(pending_sends_, [](PendingSend& pending_send) {
        std::erase_if(pending_send.requests, is_request_complete);
        return pending_send.requests.empty();
    });
    return !pending_sends_.empty();
}

std::optional<Mailbox::ReceivedMessage> Mailbox::receive_probed_message(
    const MPI_Status& probe_status) {
    int size = 0;
    check_mpi_result(MPI_Get_count(&probe_status, MPI_CHAR, &size));
    auto& text = incomplete_receives_.emplace_back(size, '\0');
    MPI_Request request = MPI_REQUEST_NULL;
    try {
        check_mpi_result(MPI_Irecv(text.data(), size, MPI_CHAR, probe_status.MPI_SOURCE,
                                   probe_status.MPI_TAG, MPI_COMM_WORLD, &request));
        wait_for_request(request, size, make_deadline(max_message_receive_seconds));
    } catch (const std::runtime_error&) {
        return std::nullopt;
    }
    ReceivedMessage message{probe_status.MPI_SOURCE, std::move(text)};
    incomplete_receives_.pop_back();
    return message;
}

std::optional<Mailbox::ReceivedMessage> Mailbox::receive_message(int channel,
                                                                 double timeout_seconds) {
    // An MPI library may advance a transfer by only one step per call.
    constexpr int probes_per_sleep = 16;
    for (const auto start_time = Clock::now();;) {
        for (int probe_index = 0; probe_index < probes_per_sleep; ++probe_index) {
            int has_message = 0;
            MPI_Status status{};
            const int error_code =
                MPI_Iprobe(MPI_ANY_SOURCE, channel, MPI_COMM_WORLD, &has_message, &status);
            if (auto message = error_code == MPI_SUCCESS && has_message != 0
                                   ? receive_probed_message(status)
                                   : std::nullopt) {
                return message;
            }
        }
        const double elapsed_seconds = get_seconds_since(start_time);
        if (elapsed_seconds >= timeout_seconds) {
            return std::nullopt;
        }
        sleep_for_seconds(
            std::clamp(elapsed_seconds / 50, 1e-4, poll_pending_sends() ? 1e-3 : 2e-2));
    }
}

}  // namespace linkmeter::mpi
