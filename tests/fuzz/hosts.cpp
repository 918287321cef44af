#include <algorithm>
#include "tests/fuzz/target.hpp"
#include "util/host_range.hpp"
#include "util/text.hpp"

namespace linkmeter {

void fuzz_input(std::string_view input) {
    format_hosts(split_string(input, "\n"));
    auto hosts = expand_hosts(input);
    // Long lists slow the fuzzer and add no coverage.
    hosts.resize(std::min<std::size_t>(hosts.size(), 500));
    const auto hostlist = format_slurm_hostlist(hosts);
    std::erase_if(hosts, [](const std::string& host) { return !is_safe_host_name(host); });
    if (!hosts.empty()) {
        const auto expanded_hosts = try_call([&] { return expand_hosts(hostlist); });
        check_invariant(expanded_hosts && std::ranges::is_permutation(*expanded_hosts, hosts),
                        "the host list does not round-trip");
    }
}

}  // namespace linkmeter
