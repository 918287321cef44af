#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace linkmeter {

struct CommandResult {
    int exit_code = 0;
    std::string standard_output;
    std::string standard_error;
};

/// A temporary directory in which tests run shell commands.
class Sandbox {
public:
    Sandbox() {
        auto name = (std::filesystem::temp_directory_path() / "linkmeter-XXXXXX").string();
        if (mkdtemp(name.data()) == nullptr) {
            throw std::runtime_error("cannot create " + name);
        }
        root_ = name;
        std::filesystem::create_directory(get_path());
    }
    ~Sandbox() {
        std::error_code ignored_error;
        std::filesystem::remove_all(root_, ignored_error);
    }
    Sandbox(const Sandbox&) = delete;
    Sandbox& operator=(const Sandbox&) = delete;

    [[nodiscard]] std::filesystem::path get_path() const { return root_ / "work"; }

    void write_file(const std::string& file, const std::string& content) const {
        std::filesystem::create_directories((get_path() / file).parent_path());
        std::ofstream(get_path() / file, std::ios::binary) << content;
    }

    [[nodiscard]] std::string read_file(const std::string& file) const {
        std::ostringstream content;
        content << std::ifstream(get_path() / file, std::ios::binary).rdbuf();
        return content.str();
    }

    /// Runs `command` with the built programs on the PATH.
    CommandResult run_shell(const std::string& command) const {
        const auto command_line = "cd '" + get_path().string() +
                                  "' && PATH='" LINKMETER_BIN_DIR "':$PATH && { " + command +
                                  "\n} >../out 2>../err";
        const int status = std::system(command_line.c_str());
        return {WEXITSTATUS(status), read_file("../out"), read_file("../err")};
    }

private:
    std::filesystem::path root_;
};

}  // namespace linkmeter
