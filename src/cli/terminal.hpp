#pragma once

#include <cstdio>
#include <string>

#include "run/supervisor.hpp"

namespace linkmeter {

/// True if `stream` is a terminal and NO_COLOR is unset.
bool should_use_color(std::FILE* stream);

/// Writes to standard output. Throws InputError if the write fails.
void print_output(const std::string& text);

/// Writes one line to standard error, with control characters replaced.
void print_diagnostic(const std::string& line);

/// Writes "linkmeter: MESSAGE" to standard error.
void log_message(const std::string& message);

/// Returns a callback that draws a progress bar on standard error, or an empty callback if standard
/// error is not a terminal. Destroying the callback erases the bar, so pass the callback as a
/// temporary.
ProgressCallback make_progress_bar();

}  // namespace linkmeter
