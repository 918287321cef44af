#include <algorithm>
#include "model/cpu_set.hpp"
#include "tests/fuzz/target.hpp"
#include "util/text.hpp"
#include "util/units.hpp"
#include "util/utc_time.hpp"

namespace linkmeter {

/// Each line is parsed as a size list, a duration, a CPU list and a timestamp.
void fuzz_input(std::string_view input) {
    for (const auto& line : split_string(input, "\n")) {
        if (const auto sizes = try_call([&] { return parse_sizes(line); })) {
            check_invariant(
                std::ranges::is_sorted(*sizes) && sizes->front() > 0 && sizes->back() <= 1024 * GiB,
                "a size is out of range");
        }
        check_invariant(try_call([&] { return parse_seconds(line); }).value_or(1) > 0,
                        "a duration is not positive");
        if (const auto cpus = try_call([&] { return parse_cpu_set(line); })) {
            check_invariant(try_call([&] { return parse_cpu_set(to_string(*cpus)); }) == cpus,
                            "a CPU list does not round-trip");
        }
        parse_time(line);
    }
}

}  // namespace linkmeter
