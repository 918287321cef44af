#include <fmt/core.h>

#include "cli/manual/manual.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr const char* completion_script_template =
    R"sh(# Bash completion for linkmeter, generated from its option definitions.
# shellcheck shell=bash

_linkmeter() {{
    local word=$2 previous_word=$3 command=${{COMP_WORDS[1]}} word_index
    local compgen_action='' words='' list_prefix=''
    COMPREPLY=()
    # Bash splits --format=json into three words.
    if [[ $previous_word == = ]]; then
        previous_word=${{COMP_WORDS[COMP_CWORD - 2]}}
    fi
    if [[ $command == -* ]]; then
        command=run
    fi
    for ((word_index = 1; word_index < COMP_CWORD; word_index++)); do
        if [[ ${{COMP_WORDS[word_index]}} == -- ]]; then
            command=--
        fi
    done

    case $command:$previous_word:$word in
    --:--:*) compgen_action='command' ;;
    --:*) compgen_action='file' ;;
{values}{options}    esac
    if ((COMP_CWORD == 1)); then
        words="{commands} --version $words"
        compgen_action=''
    fi

    if [[ -n $compgen_action ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -A "$compgen_action" -- "$word")
    else
        if [[ $word == *,* ]]; then
            list_prefix=${{word%,*}},
        fi
        mapfile -t COMPREPLY < <(compgen -P "$list_prefix" -W "$words" -- "${{word##*,}}")
    fi
}}

complete -F _linkmeter linkmeter
)sh";

/// The shell statement that selects the completions for the value of `option`.
std::string format_completion_action(const Option& option) {
    const auto has_placeholder_word = [&](const char* word) {
        return option.placeholder.find(word) != std::string::npos;
    };
    if (has_placeholder_word("FILE") || has_placeholder_word(".json") ||
        has_placeholder_word(".xml")) {
        return "compgen_action='file'";
    }
    return has_placeholder_word("DIR") ? "compgen_action='directory'"
                                       : "words='" + join_strings(option.choices, " ") + "'";
}

}  // namespace

std::string generate_bash_completion(const Commands& commands) {
    std::vector<std::string> command_names;
    std::string value_cases;
    std::string option_cases;
    for (const auto& command : commands) {
        const auto& name = command_names.emplace_back(command->get_name());
        std::vector<std::string> flags{"--help"};
        std::string positional_action;
        for (const auto& option : command->get_options()) {
            std::vector<std::string> case_patterns;
            for (const auto& flag : option.get_flags()) {
                flags.push_back(flag);
                case_patterns.push_back(fmt::format("{}:{}:*", name, flag));
            }
            if (option.is_positional()) {
                positional_action = "compgen_action='file'";
            } else if (!case_patterns.empty() && !std::holds_alternative<bool*>(option.target)) {
                value_cases += fmt::format("    {}) {} ;;\n", join_strings(case_patterns, " | "),
                                           format_completion_action(option));
            }
        }
        option_cases +=
            fmt::format("    {}:*{}) words='{}' ;;\n", name, positional_action.empty() ? "" : ":-*",
                        join_strings(flags, " "));
        if (!positional_action.empty()) {
            option_cases += fmt::format("    {}:*) {} ;;\n", name, positional_action);
        }
    }
    return fmt::format(completion_script_template, fmt::arg("values", value_cases),
                       fmt::arg("options", option_cases),
                       fmt::arg("commands", join_strings(command_names, " ")));
}

}  // namespace linkmeter
