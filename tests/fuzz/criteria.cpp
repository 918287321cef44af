#include "analysis/rules/clause.hpp"
#include "analysis/rules/evaluate_run.hpp"
#include "store/config_file.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/two_socket_run.hpp"
#include "util/text.hpp"

namespace linkmeter {

/// `input` is a config file, or else one clause per line. A baseline path is not opened.
void fuzz_input(std::string_view input) {
    const auto clauses = try_call([&] {
        Config config;
        parse_config(input, "site.toml", config);
        return config.clauses;
    });
    auto clause_texts = clauses.value_or(split_string(input, "\n"));
    std::erase_if(clause_texts,
                  [](const auto& text) { return !try_call([&] { return Clause(text); }); });
    evaluate_run(make_two_socket_run(), {.clause_texts = clause_texts});
}

}  // namespace linkmeter
