#include <poll.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "mpi/communicator.hpp"
#include "mpi/protocol.hpp"
#include "mpi/transfer_timing.hpp"
#include "util/errors.hpp"

// The MPI helper only executes commands. `linkmeter cluster` owns the schedule, the timeouts and
// the results.

namespace linkmeter::mpi {
namespace {

class CommandServer {
public:
    explicit CommandServer(int descriptor) : socket_(descriptor) {}

    void serve_commands() {
        for (MessageFields response{protocol_version, get_library_version()};
             socket_.write_message(pack_fields(response));) {
            const auto command = read_command();
            if (!command) {
                return;
            }
            try {
                response = execute_command(*command);
            } catch (const Unavailable& error) {
                response = encode_failure({Status::skipped, to_reason(error)});
            } catch (const TimeoutError& error) {
                response = encode_failure({Status::timed_out, {ReasonCode::stalled, error.what()}});
            } catch (const std::exception& error) {
                response = encode_failure({Status::failed, to_reason(error)});
            }
        }
    }

private:
    struct BufferPair {
        MessageBuffer send_buffer;
        MessageBuffer receive_buffer;
    };

    std::optional<MessageFields> read_command() {
        for (;;) {
            if (const auto message = socket_.pop_message()) {
                return unpack_fields(*message);
            }
            pollfd poll_descriptor{.fd = socket_.get_descriptor(), .events = POLLIN};
            if (poll(&poll_descriptor, 1, mailbox_.poll_pending_sends() ? 1 : -1) > 0 &&
                !socket_.receive_bytes()) {
                return std::nullopt;
            }
        }
    }

    MessageFields execute_command(const MessageFields& command) {
        const auto& command_name = command.at(0);
        if (command_name == "start") {
            return join_job(command);
        }
        if (command_name == "measure") {
            return encode_measure_response(measure_case(decode_measure_command(command)));
        }
        if (command_name == "receive") {
            auto message =
                mailbox_.receive_message(std::stoi(command.at(1)), std::stod(command.at(2)));
            return message ? MessageFields{ok_response, std::to_string(message->source_rank),
                                           std::move(message->text)}
                           : MessageFields{ok_response};
        }
        if (command_name == "open_gpu") {
            gpu_context_ =
                std::make_unique<GpuContext>(parse_enum<Vendor>(command.at(1)).value(),
                                             MessageFields(command.begin() + 2, command.end()));
            return {ok_response, gpu_context_->bus_id};
        }
        if (command_name == "post") {
            std::vector<int> ranks;
            for (std::size_t i = 3; i < command.size(); ++i) {
                ranks.push_back(std::stoi(command[i]));
            }
            mailbox_.send_message(std::stoi(command.at(1)), command.at(2), ranks);
        } else if (command_name == "finish") {
            for (const auto deadline = make_deadline(1);
                 mailbox_.poll_pending_sends() && Clock::now() < deadline;) {
            }
            mailbox_ = {};
            finalize_mpi();
        } else if (command_name == "abort") {
            check_mpi_result(MPI_Abort(MPI_COMM_WORLD, std::stoi(command.at(1))));
        }
        return {ok_response};
    }

    static MessageFields join_job(const MessageFields& command) {
        for (std::size_t i = 3; i + 1 < command.size(); i += 2) {
            setenv(command[i].c_str(), command[i + 1].c_str(), 1);
        }
        MessageFields response{ok_response, std::to_string(initialize_mpi())};
        const auto vendor = parse_enum<Vendor>(command.at(2)).value_or(Vendor::other);
        for (const auto& text :
             gather_from_all_ranks((supports_gpu_buffers(vendor) ? "1" : "0") + command.at(1))) {
            response.insert(response.end(), {text.substr(0, 1), text.substr(1)});
        }
        return response;
    }

    void ensure_buffers(std::unique_ptr<BufferPair>& buffer_pair, MemoryKind memory_kind,
                        std::size_t bytes) {
        auto* const gpu_context =
            memory_kind == MemoryKind::pageable ? nullptr : gpu_context_.get();
        if (memory_kind != MemoryKind::pageable && gpu_context == nullptr) {
            throw Unavailable("the rank has not opened a GPU");
        }
        if (!buffer_pair || buffer_pair->send_buffer.get_size() < bytes) {
            const bool is_staged = memory_kind == MemoryKind::staged;
            buffer_pair.reset();
            buffer_pair =
                std::make_unique<BufferPair>(MessageBuffer(bytes, gpu_context, is_staged),
                                             MessageBuffer(bytes, gpu_context, is_staged));
        }
    }

    TransferTiming measure_case(const TransferCase& transfer_case) {
        auto& buffer_pair = buffers_by_kind_[transfer_case.memory_kind];
        try {
            ensure_buffers(buffer_pair, transfer_case.memory_kind,
                           get_window_size(transfer_case) * transfer_case.bytes);
        } catch (const std::exception&) {
            time_case(transfer_case, nullptr, nullptr);
            throw;
        }
        // Leak the buffers on an exception, because a late message may still be written into them.
        auto* const in_flight_buffers = buffer_pair.release();
        auto timing = time_case(transfer_case, &in_flight_buffers->send_buffer,
                                &in_flight_buffers->receive_buffer);
        buffer_pair.reset(in_flight_buffers);
        if (timing.sample_seconds.empty()) {
            throw Unavailable("the peer rank could not allocate its buffers");
        }
        return timing;
    }

    FramedSocket socket_;
    Mailbox mailbox_;
    std::unique_ptr<GpuContext> gpu_context_;
    std::map<MemoryKind, std::unique_ptr<BufferPair>> buffers_by_kind_;
};

}  // namespace
}  // namespace linkmeter::mpi

int main(int argc, char** argv) {
    using namespace linkmeter::mpi;
    if (argc != 3 || std::string_view(argv[1]) != "--socket") {
        std::fprintf(stderr,
                     "This is the MPI helper of `linkmeter cluster`. Its MPI library is\n%s\n",
                     get_library_version().c_str());
        return 3;
    }
    try {
        CommandServer(std::stoi(argv[2])).serve_commands();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "linkmeter-mpi: %s\n", error.what());
        return 2;
    }
}
