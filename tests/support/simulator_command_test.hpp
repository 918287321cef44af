#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "model/run_file.hpp"
#include "tests/support/sandbox.hpp"

namespace linkmeter {

/// A fixture that runs linkmeter-sim in a temporary directory.
class SimulatorCommandTest : public testing::Test {
protected:
    /// Returns the exit code. `wrapper_command` is a prefix such as "timeout 1".
    int run_simulator(const std::string& arguments, const std::string& wrapper_command = "") {
        last_result_ =
            sandbox_.run_shell(fmt::format("{} linkmeter-sim {}", wrapper_command, arguments));
        return last_result_.exit_code;
    }

    [[nodiscard]] std::filesystem::path get_path(const std::string& name) const {
        return sandbox_.get_path() / name;
    }
    [[nodiscard]] const std::string& get_stdout() const { return last_result_.standard_output; }
    [[nodiscard]] const std::string& get_stderr() const { return last_result_.standard_error; }
    [[nodiscard]] linkmeter::Run load_saved_run(const std::string& name) const {
        return load_run(get_path(name));
    }
    void write_file(const std::string& name, const std::string& text) const {
        sandbox_.write_file(name, text);
    }

private:
    Sandbox sandbox_;
    CommandResult last_result_;
};

}  // namespace linkmeter
