#include "cli/manual/manual.hpp"
#include "cli/terminal.hpp"
#include "os/file_output.hpp"

int main(int argc, char** argv) {
    using namespace linkmeter;
    const auto save_file = [](const std::filesystem::path& file, const std::string& text) {
        make_directory(file.parent_path());
        write_atomically(file, text);
    };
    try {
        if (argc != 3) {
            throw std::runtime_error("usage: linkmeter-manual MAN_PAGE_FILE COMPLETION_FILE");
        }
        save_file(argv[1], generate_man_page(make_all_commands()));
        save_file(argv[2], generate_bash_completion(make_all_commands()));
        return exit_ok;
    } catch (const std::exception& error) {
        print_diagnostic(std::string("linkmeter-manual: ") + error.what());
        return exit_failed;
    }
}
