#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

#include "util/errors.hpp"

namespace linkmeter {

/// Defined by each fuzz target. It may throw InputError; any other exception is a bug.
void fuzz_input(std::string_view input);

inline void check_invariant(bool condition, const char* message) {
    if (!condition) {
        throw std::logic_error(message);
    }
}

/// Returns the result of `function`, or nothing if it throws InputError.
auto try_call(const auto& function) -> std::optional<decltype(function())> {
    try {
        return function();
    } catch (const InputError&) {
        return std::nullopt;
    }
}

}  // namespace linkmeter
