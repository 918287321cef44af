#pragma once

#include <cstddef>

#include "mpi/message_buffer.hpp"
#include "mpi/protocol.hpp"

namespace linkmeter::mpi {

/// Returns the number of messages to keep in flight, so that the handshake of one message overlaps
/// the data transfer of the others.
std::size_t get_window_size(const TransferCase& transfer_case);

/// Times `transfer_case` together with the peer rank. A rank that could not allocate its buffers
/// passes null pointers, and both ranks then return no samples.
/// After an exception, the MPI library may still access the buffers.
TransferTiming time_case(const TransferCase& transfer_case, const MessageBuffer* send_buffer,
                         const MessageBuffer* receive_buffer);

}  // namespace linkmeter::mpi
