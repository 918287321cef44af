#include "cli/terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string_view>
#include <system_error>

#include "os/interrupts.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr const char* clear_line_sequence = "\r\033[K";

std::string_view get_environment_variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

bool is_terminal(std::FILE* stream) {
    return isatty(fileno(stream)) != 0 && get_environment_variable("TERM") != "dumb";
}

class ProgressBar {
public:
    ProgressBar() = default;
    ~ProgressBar() { std::fputs(clear_line_sequence, stream_); }
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;

    void draw_progress(std::size_t completed_count, std::size_t total_count,
                       const std::string& description) const {
        constexpr std::size_t bar_width = 20;
        winsize window{};
        ioctl(fileno(stream_), TIOCGWINSZ, &window);
        // A carriage return cannot overwrite a line that has wrapped.
        const std::size_t max_line_width = window.ws_col > 0 ? window.ws_col - 1 : 79;
        const auto filled_width = total_count == 0 ? 0 : bar_width * completed_count / total_count;
        const auto line = fmt::format("[{:<{}}] {}", std::string(filled_width, '#'), bar_width,
                                      sanitize_text(description));
        std::fputs((clear_line_sequence + line.substr(0, max_line_width)).c_str(), stream_);
    }

private:
    std::FILE* stream_ = stderr;
};

}  // namespace

bool should_use_color(std::FILE* stream) {
    return is_terminal(stream) && get_environment_variable("NO_COLOR").empty();
}

void print_output(const std::string& text) {
    // Unblock signals, so that SIGTERM can end this process while it is blocked on a full pipe.
    const InterruptMask interrupt_mask(InterruptMask::Mode::unblock);
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
        std::fflush(stdout) != 0) {
        throw InputError("cannot write to standard output: " +
                         std::generic_category().message(errno));
    }
}

void print_diagnostic(const std::string& line) {
    std::fputs((sanitize_text(line) + "\n").c_str(), stderr);
}

void log_message(const std::string& message) {
    print_diagnostic("linkmeter: " + message);
}

ProgressCallback make_progress_bar() {
    if (!is_terminal(stderr)) {
        return {};
    }
    return std::bind_front(&ProgressBar::draw_progress, std::make_shared<ProgressBar>());
}

}  // namespace linkmeter
