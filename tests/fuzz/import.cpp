#include "import/import.hpp"
#include "model/run_file.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/two_socket_run.hpp"

namespace linkmeter {

/// The length of `input` selects the import options.
void fuzz_input(std::string_view input) {
    const auto imported_outputs = parse_imported_outputs(input, "pasted.txt");
    ImportOptions options;
    if (input.size() % 2 == 0) {
        options.topology = make_two_socket_run();
    }
    if (input.size() % 5 == 0) {
        options.gpu_selectors = {"gpu3", "1"};
    }
    for (const auto& run : import_runs(imported_outputs, options)) {
        for (const auto& result : run.results) {
            check_invariant(result.value.value_or(1) > 0, "a result value is not positive");
        }
        const auto parsed_run = try_call([&] { return parse_run(to_json(run)); });
        check_invariant(parsed_run && parsed_run->results.size() == run.results.size(),
                        "the imported run does not round-trip through JSON");
    }
}

}  // namespace linkmeter
