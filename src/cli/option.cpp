#include "cli/option.hpp"

#include <fmt/core.h>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {

std::vector<std::string> Option::get_flags() const {
    return is_positional() || is_program() ? std::vector<std::string>{} : split_string(names, ",");
}

Options concatenate_options(std::initializer_list<Options> option_lists) {
    Options options;
    for (const auto& option_list : option_lists) {
        options.insert(options.end(), option_list.begin(), option_list.end());
    }
    return options;
}

std::vector<std::string> split_option_values(const Option::Values& values,
                                             const char* option_name) {
    auto items = split_string(join_strings(values, ","), ",");
    if (items.empty() && !values.empty()) {
        throw InputError(fmt::format("{} is empty", option_name));
    }
    return items;
}

int parse_count(const std::string& text, const char* option_name, std::optional<int> max_count) {
    const int count = parse_number<int>(trim_whitespace(text)).value_or(0);
    if (count < 1 || count > max_count.value_or(count)) {
        throw InputError(
            fmt::format("{} is '{}', expected an integer {}", option_name, text,
                        max_count ? fmt::format("from 1 to {}", *max_count) : "of at least 1"));
    }
    return count;
}

}  // namespace linkmeter
