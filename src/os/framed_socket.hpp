#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace linkmeter {

/// Prefixes `payload` with its length and a colon, as in "5:hello". It may contain any bytes.
std::string encode_frame(std::string_view payload);
/// Removes the first frame from `text` and returns its payload, if that frame is complete.
std::optional<std::string> consume_frame(std::string_view& text);

/// One end of a stream socket that carries one frame per message. It does not own the descriptor.
class FramedSocket {
public:
    explicit FramedSocket(int descriptor) : descriptor_(descriptor) {}

    [[nodiscard]] int get_descriptor() const { return descriptor_; }

    /// Returns false and sets errno if the peer has closed the socket or the send timeout expires.
    [[nodiscard]] bool write_message(std::string_view message) const;
    /// Buffers the available bytes, and blocks if there are none. Returns false at end of stream.
    bool receive_bytes();
    /// Removes and returns the next complete message in the receive buffer.
    std::optional<std::string> pop_message();

private:
    int descriptor_;
    std::string receive_buffer_;
};

}  // namespace linkmeter
