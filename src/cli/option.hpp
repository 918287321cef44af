#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace linkmeter {

/// A command-line option as plain data, so that only one translation unit includes CLI11.
struct Option {
    /// An empty value differs from an absent option, so that `--option "$UNSET"` is rejected
    /// instead of selecting the default.
    using Value = std::optional<std::string>;
    using Values = std::vector<std::string>;

    /// The comma-separated flags, such as "-o,--output". A name without dashes declares a
    /// positional argument, and "--" declares the trailing program and its arguments.
    std::string names;
    /// The name of the value in the help text, such as "FILE".
    std::string placeholder;
    std::string help;
    /// The variable in which the parser stores the option's value.
    std::variant<bool*, Value*, Values*> target;
    /// The values that shell completion offers.
    std::vector<std::string> choices;

    [[nodiscard]] bool is_positional() const { return !names.starts_with('-'); }
    [[nodiscard]] bool is_program() const { return names == "--"; }
    /// Returns the flags in `names`, or an empty list for a positional argument or a program.
    [[nodiscard]] std::vector<std::string> get_flags() const;
};

using Options = std::vector<Option>;

Options concatenate_options(std::initializer_list<Options> option_lists);

// These functions throw an InputError that names `option_name`.

/// Splits `values` at commas. Throws if `values` has only empty items.
std::vector<std::string> split_option_values(const Option::Values& values, const char* option_name);
/// Parses an integer from 1 to `max_count`.
int parse_count(const std::string& text, const char* option_name,
                std::optional<int> max_count = {});

}  // namespace linkmeter
