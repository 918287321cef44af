#include "os/framed_socket.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "util/units.hpp"

namespace linkmeter {

std::string encode_frame(std::string_view payload) {
    return (std::to_string(payload.size()) + ':').append(payload);
}

std::optional<std::string> consume_frame(std::string_view& text) {
    const auto colon_index = text.find(':');
    if (colon_index == std::string_view::npos) {
        return std::nullopt;
    }
    const std::size_t payload_bytes = std::stoul(std::string(text.substr(0, colon_index)));
    if (text.size() - colon_index - 1 < payload_bytes) {
        return std::nullopt;
    }
    std::string payload(text.substr(colon_index + 1, payload_bytes));
    text.remove_prefix(colon_index + 1 + payload_bytes);
    return payload;
}

bool FramedSocket::write_message(std::string_view message) const {
    const auto frame = encode_frame(message);
    for (std::string_view remaining = frame; !remaining.empty();) {
        const auto sent_bytes = send(descriptor_, remaining.data(), remaining.size(), MSG_NOSIGNAL);
        if (sent_bytes < 0 && errno != EINTR) {
            return false;
        }
        remaining.remove_prefix(std::max<ssize_t>(sent_bytes, 0));
    }
    return true;
}

bool FramedSocket::receive_bytes() {
    std::array<char, 64 * KiB> chunk{};
    const auto received_bytes = recv(descriptor_, chunk.data(), chunk.size(), 0);
    if (received_bytes < 0) {
        return errno == EINTR;
    }
    receive_buffer_.append(chunk.data(), static_cast<std::size_t>(received_bytes));
    return received_bytes > 0;
}

std::optional<std::string> FramedSocket::pop_message() {
    std::string_view remaining = receive_buffer_;
    auto message = consume_frame(remaining);
    receive_buffer_.erase(0, receive_buffer_.size() - remaining.size());
    return message;
}

}  // namespace linkmeter
