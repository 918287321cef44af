#include "mpi/transfer_timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "mpi/communicator.hpp"
#include "util/units.hpp"

namespace linkmeter::mpi {
namespace {

constexpr double target_sample_seconds = 0.01;
constexpr std::size_t max_sample_count = 64;

/// The status that the two ranks exchange before and after the samples.
struct EndpointStatus {
    bool is_ok = false;
    std::uint64_t sample_count = 0;
    std::array<double, max_sample_count> sample_seconds{};
};

class PairTimer {
public:
    PairTimer(const TransferCase& transfer_case, const MessageBuffer* send_buffer,
              const MessageBuffer* receive_buffer)
        : case_(transfer_case),
          send_buffer_(send_buffer),
          receive_buffer_(receive_buffer),
          is_sender_(transfer_case.is_initiator || transfer_case.kind != TransferKind::one_way),
          is_receiver_(!transfer_case.is_initiator || transfer_case.kind != TransferKind::one_way) {
    }

    TransferTiming measure_transfers() {
        if (send_buffer_ != nullptr && is_sender_) {
            send_buffer_->fill_with_pattern(get_window_size(case_) * case_.bytes,
                                            make_data_pattern(case_.rank));
        }
        own_status_.is_ok = send_buffer_ != nullptr;
        exchange_status();
        if (!own_status_.is_ok || !peer_status_.is_ok) {
            return {};
        }
        case_.is_initiator ? run_initiator() : run_responder();
        own_status_.is_ok =
            !is_receiver_ || receive_buffer_->matches_pattern(used_slot_count_ * case_.bytes,
                                                              make_data_pattern(case_.peer_rank));
        exchange_status();
        const auto& initiator_status = case_.is_initiator ? own_status_ : peer_status_;
        return TransferTiming{{initiator_status.sample_seconds.begin(),
                               initiator_status.sample_seconds.begin() +
                                   std::min(initiator_status.sample_count, max_sample_count)},
                              message_count_,
                              peer_status_.is_ok};
    }

private:
    /// Unique per sender and case, so that stale or misrouted data is detected.
    [[nodiscard]] DataPattern make_data_pattern(int rank) const {
        return {(static_cast<std::uint64_t>(case_.sequence_number + 1) << 32U) + rank};
    }

    void start_send(const void* data, std::size_t bytes, int tag, MPI_Request& request) const {
        check_mpi_result(MPI_Isend(data, static_cast<int>(bytes), MPI_BYTE, case_.peer_rank, tag,
                                   MPI_COMM_WORLD, &request));
    }
    void start_receive(void* data, std::size_t bytes, int tag, MPI_Request& request) const {
        check_mpi_result(MPI_Irecv(data, static_cast<int>(bytes), MPI_BYTE, case_.peer_rank, tag,
                                   MPI_COMM_WORLD, &request));
    }

    void wait_for_completion(MPI_Request& request) const {
        try {
            wait_for_request(request, case_.bytes, deadline_);
        } catch (const TimeoutError&) {
            throw TimeoutError(
                fmt::format("the MPI transfer did not complete within the case timeout of {:.3g} s",
                            case_.timeout_seconds));
        }
    }

    void exchange_status() {
        start_receive(&peer_status_, sizeof(EndpointStatus), control_tag_,
                      receive_requests_.front());
        start_send(&own_status_, sizeof(EndpointStatus), control_tag_, send_requests_.front());
        wait_for_completion(receive_requests_.front());
        wait_for_completion(send_requests_.front());
    }

    /// Sends or receives `batch_size_`, the number of messages in a batch (one timed sample). The
    /// initiator sends it to start a batch, or sends zero to end the case. The responder sends it
    /// back to acknowledge that a message stream has arrived.
    void transfer_batch_size(bool is_sender) {
        is_sender
            ? start_send(&batch_size_, sizeof(batch_size_), control_tag_, send_requests_.front())
            : start_receive(&batch_size_, sizeof(batch_size_), control_tag_,
                            send_requests_.front());
        wait_for_completion(send_requests_.front());
    }

    void run_ping_pong() {
        const auto send_message = [&] {
            send_buffer_->copy_to_staging_buffer(0, case_.bytes);
            start_send(send_buffer_->get_pointer(0), case_.bytes, data_tag_,
                       send_requests_.front());
        };
        for (std::uint64_t round_trip_index = 0; round_trip_index < batch_size_;
             ++round_trip_index) {
            if (case_.is_initiator) {
                send_message();
            }
            start_receive(receive_buffer_->get_pointer(0), case_.bytes, data_tag_,
                          receive_requests_.front());
            wait_for_completion(send_requests_.front());
            wait_for_completion(receive_requests_.front());
            receive_buffer_->copy_from_staging_buffer(0, case_.bytes);
            if (!case_.is_initiator) {
                send_message();
            }
        }
        wait_for_completion(send_requests_.front());
    }

    void run_message_stream() {
        const auto window_size = std::min<std::size_t>(get_window_size(case_), batch_size_);
        for (std::uint64_t message_index = 0; message_index < batch_size_ + window_size;
             ++message_index) {
            const auto slot_index = message_index % window_size;
            const auto offset = slot_index * case_.bytes;
            if (is_receiver_ && message_index >= window_size) {
                wait_for_completion(receive_requests_[slot_index]);
                receive_buffer_->copy_from_staging_buffer(offset, case_.bytes);
            }
            if (is_receiver_ && message_index < batch_size_) {
                start_receive(receive_buffer_->get_pointer(offset), case_.bytes, data_tag_,
                              receive_requests_[slot_index]);
            }
            wait_for_completion(send_requests_[slot_index]);
            if (is_sender_ && message_index < batch_size_) {
                send_buffer_->copy_to_staging_buffer(offset, case_.bytes);
                start_send(send_buffer_->get_pointer(offset), case_.bytes, data_tag_,
                           send_requests_[slot_index]);
            }
        }
        // A send completes when its buffer is reusable, which is before the data has arrived. Wait
        // for the responder's acknowledgement, so that the batch time includes the delivery.
        transfer_batch_size(!case_.is_initiator);
    }

    void run_batch() {
        case_.kind == TransferKind::ping_pong ? run_ping_pong() : run_message_stream();
        message_count_ += batch_size_;
        used_slot_count_ =
            std::max(used_slot_count_, std::min<std::size_t>(get_window_size(case_), batch_size_));
    }

    double time_batch() {
        const auto start_time = Clock::now();
        transfer_batch_size(true);
        run_batch();
        return get_seconds_since(start_time);
    }

    /// A slow link gets fewer samples than requested: three suffice after four times the planned
    /// duration, and one suffices after a quarter of the case timeout.
    [[nodiscard]] bool has_enough_samples(double elapsed_seconds) const {
        return own_status_.sample_count >=
                   std::min<std::size_t>(case_.sample_count, max_sample_count) ||
               (own_status_.sample_count >= 3 &&
                elapsed_seconds > 4 * case_.sample_count * target_sample_seconds) ||
               (own_status_.sample_count >= 1 && elapsed_seconds > case_.timeout_seconds / 4);
    }

    void run_initiator() {
        const auto start_time = Clock::now();
        batch_size_ = 1;
        // The warm-up batch establishes the connection and registers memory.
        const double warmup_seconds = time_batch();
        // In a bidirectional case, the handshake of a single message may queue behind the data of
        // the opposite direction. Start with four messages per batch unless the link is slow.
        if (case_.kind == TransferKind::duplex && warmup_seconds < case_.timeout_seconds / 40) {
            batch_size_ = 4;
        }
        while (!has_enough_samples(get_seconds_since(start_time))) {
            const double batch_seconds = time_batch();
            if (batch_seconds < target_sample_seconds / 2) {
                batch_size_ *= static_cast<std::uint64_t>(
                    std::min(16.0, target_sample_seconds / batch_seconds));
                own_status_.sample_count = 0;
            } else {
                own_status_.sample_seconds.at(own_status_.sample_count++) =
                    batch_seconds / static_cast<double>(batch_size_);
            }
        }
        batch_size_ = 0;
        transfer_batch_size(true);
    }

    void run_responder() {
        for (transfer_batch_size(false); batch_size_ > 0; transfer_batch_size(false)) {
            run_batch();
        }
    }

    TransferCase case_;
    const MessageBuffer* send_buffer_;
    const MessageBuffer* receive_buffer_;
    bool is_sender_;
    bool is_receiver_;
    /// MPI guarantees tags up to 32,767.
    int data_tag_ = Mailbox::first_case_tag + (2 * (case_.sequence_number % 16'000));
    int control_tag_ = data_tag_ + 1;
    Clock::time_point deadline_ = make_deadline(case_.timeout_seconds);
    std::vector<MPI_Request> send_requests_ =
        std::vector<MPI_Request>(get_window_size(case_), MPI_REQUEST_NULL);
    std::vector<MPI_Request> receive_requests_ = send_requests_;
    EndpointStatus own_status_;
    EndpointStatus peer_status_;
    std::uint64_t batch_size_ = 0;
    std::uint64_t message_count_ = 0;
    std::size_t used_slot_count_ = 0;
};

}  // namespace

std::size_t get_window_size(const TransferCase& transfer_case) {
    return transfer_case.kind == TransferKind::ping_pong
               ? 1
               : std::clamp<std::size_t>(8 * MiB / transfer_case.bytes, 1, 64);
}

TransferTiming time_case(const TransferCase& transfer_case, const MessageBuffer* send_buffer,
                         const MessageBuffer* receive_buffer) {
    // Leak the timer on an exception, because pending MPI requests point into it.
    auto* const timer = new PairTimer(transfer_case, send_buffer, receive_buffer);
    auto timing = timer->measure_transfers();
    delete timer;
    return timing;
}

}  // namespace linkmeter::mpi
