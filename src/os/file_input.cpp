#include "os/file_input.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "os/safe_path.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// Windows PowerShell writes redirected output as UTF-16.
std::string decode_utf16(std::string_view bytes, const std::filesystem::path& path) {
    const std::size_t high_byte_offset = bytes.starts_with('\xFF') ? 1 : 0;
    std::u16string utf16_text;
    for (std::size_t offset = 2; offset + 1 < bytes.size(); offset += 2) {
        utf16_text += static_cast<char16_t>(
            (static_cast<unsigned char>(bytes[offset + high_byte_offset]) << 8U) |
            static_cast<unsigned char>(bytes[offset + 1 - high_byte_offset]));
    }
    const auto error_message = fmt::format(
        "{}: invalid UTF-16 after the byte order mark; save the file as UTF-8", path.string());
    if (bytes.size() % 2 != 0) {
        throw InputError(error_message);
    }
    try {
        // std::filesystem::path is the only standard UTF-16 to UTF-8 converter without a locale.
        return std::filesystem::path(utf16_text).string();
    } catch (const std::filesystem::filesystem_error&) {
        throw InputError(error_message);
    }
}

}  // namespace

std::string read_system_file(const std::filesystem::path& path) {
    std::ostringstream content;
    content << std::ifstream(path).rdbuf();
    return trim_whitespace(content.str());
}

std::string read_input_file(const std::filesystem::path& path, std::size_t max_bytes) {
    if (path.empty()) {
        throw InputError("the file name is empty");
    }
    std::ifstream file;
    try {
        file.open(SafePath(path).get_path(), std::ios::binary);
    } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", path.string(), error.what()));
    }
    std::string content;
    // `size` is only used to avoid reallocation, so a failure of file_size (on a pipe) is ignored.
    std::error_code size_error;
    const auto size = std::filesystem::file_size(path, size_error);
    content.reserve(size <= max_bytes ? size : 0);
    std::array<char, 64 * KiB> chunk{};
    while (file && content.size() <= max_bytes) {
        file.read(chunk.data(), chunk.size());
        content.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
    }
    if (content.size() > max_bytes) {
        throw InputError(fmt::format("{}: the file size exceeds the limit of {}", path.string(),
                                     format_size(max_bytes)));
    }
    if (!file.eof()) {
        throw InputError(
            fmt::format("{}: {}", path.string(), std::generic_category().message(errno)));
    }
    if (content.starts_with("\x1F\x8B")) {
        throw InputError(path.string() +
                         ": the file is gzip-compressed; decompress it with gunzip first");
    }
    if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF")) {
        return decode_utf16(content, path);
    }
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    content.erase(0, content.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    return content;
}

}  // namespace linkmeter
