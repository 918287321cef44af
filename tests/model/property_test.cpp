#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "model/json_types.hpp"
#include "model/reason_migration.hpp"
#include "model/run_fields.hpp"
#include "model/run_file.hpp"
#include "topology/routes.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

// Property-based tests. Each test tries many random inputs and prints the input that fails.

namespace linkmeter {
namespace {

/// Sets each run file field to a random value, or leaves it at its default.
class RandomFieldFiller {
public:
    explicit RandomFieldFiller(unsigned seed) : random_(seed) {}

    void operator()(const char* /*key*/, auto& value) {
        if (pick_below(4) > 0) {
            fill_value(value);
        }
    }
    void bind_always(const char* key, auto& value) { (*this)(key, value); }
    void bind_required(const char* key, auto& value) { (*this)(key, value); }

    std::size_t pick_below(std::size_t bound) { return random_() % bound; }

    template <class T>
    void fill_value(T& value) {
        if constexpr (std::same_as<T, bool>) {
            value = pick_below(2) == 1;
        } else if constexpr (std::integral<T>) {
            value =
                static_cast<T>(random_() >> (65 - std::numeric_limits<T>::digits + pick_below(30)));
        } else if constexpr (std::floating_point<T>) {
            value = std::ldexp(static_cast<double>(random_()) - 1e18,
                               static_cast<int>(pick_below(160)) - 140);
        } else if constexpr (std::is_enum_v<T>) {
            value = static_cast<T>(pick_below(get_enum_names(T{}).size()));
        } else if constexpr (std::same_as<T, std::string>) {
            constexpr std::array fragments{"gpu0",    " ", "\"", "\\", "\n",
                                           "\x1B[1m", "é", "😀", "{}", "\x7F"};
            for (auto count = pick_below(4); count > 0; --count) {
                value += fragments.at(pick_below(fragments.size()));
            }
        } else if constexpr (std::same_as<T, CpuSet>) {
            for (int cpu = 0; pick_below(8) > 0; ++cpu) {
                value.ids.push_back(cpu += static_cast<int>(pick_below(3)));
            }
        } else {
            fill_composite(value);
        }
    }

    void fill_value(ComponentId& id) {
        std::string name;
        fill_value(name);
        id = name;
    }

    /// Sets `value` to a random enumerator, or to a random name that `Enum` usually lacks.
    template <class Enum>
    void fill_value(OpenEnum<Enum>& value) {
        Enum enumerator{};
        fill_value(enumerator);
        std::string name;
        fill_value(name);
        value = pick_below(2) == 0 ? OpenEnum(enumerator) : OpenEnum<Enum>::parse_name(name);
    }

private:
    template <class T>
    void fill_composite(T& value) {
        if constexpr (json::is_instance_of<T, std::optional>) {
            fill_value(value.emplace());
        } else if constexpr (json::is_instance_of<T, std::vector>) {
            value.resize(pick_below(3));
            for (auto& element : value) {
                fill_value(element);
            }
        } else if constexpr (json::is_instance_of<T, std::map>) {
            std::string key;
            fill_value(key);
            fill_value(value[key]);
        } else {
            bind_fields(*this, value);
        }
    }

    std::mt19937_64 random_;
};

TEST(RunFileProperty, RoundTripsThroughJson) {
    for (unsigned seed = 0; seed < 300; ++seed) {
        linkmeter::Run run;
        RandomFieldFiller(seed).fill_value(run);
        run.schema_version = run_schema_version;
        for (auto& package : run.machine.packages) {
            package.core_count %= 65'537;
        }
        for (auto& link : run.machine.links) {
            link.max_mode.lane_count %= 65'537;
        }
        for (auto& result : run.results) {
            result.value = result.status == Status::measured
                               ? std::optional(result.value.value_or(1))
                               : std::nullopt;
        }
        // The reader fills in absent reason codes.
        infer_missing_reason_codes(run);
        const auto json = to_json(run);
        const auto parsed_run = parse_run(json);
        ASSERT_TRUE(parsed_run == run) << "seed " << seed << "\n" << json << to_json(parsed_run);
    }
}

/// Builds a full mesh of sockets, trees of PCIe switches with GPUs, and NVLinks between some GPUs.
Machine make_random_machine(RandomFieldFiller& random) {
    Machine machine;
    std::vector<std::string> parent_ids;
    const auto add_link = [&](const std::string& first_id, const std::string& second_id,
                              LinkKind kind) {
        const auto peak_factor = random.pick_below(5);
        machine.links.push_back(
            {.endpoint_a = first_id,
             .endpoint_b = second_id,
             .kind = kind,
             .peak_bandwidth = peak_factor > 0 ? std::optional(16.0 * peak_factor) : std::nullopt});
    };
    for (auto count = 1 + random.pick_below(3); count > 0; --count) {
        const auto id = fmt::format("cpu{}", count);
        for (const auto& other : machine.packages) {
            add_link(other.id, id, LinkKind::socket);
        }
        machine.packages.push_back({.id = id});
        machine.numa_nodes.push_back({.id = fmt::format("numa{}", count), .package_id = id});
        add_link(id, machine.numa_nodes.back().id, LinkKind::memory);
        parent_ids.push_back(id);
    }
    for (auto count = random.pick_below(5); count > 0; --count) {
        machine.switches.push_back({.id = fmt::format("switch{}", count)});
        add_link(parent_ids[random.pick_below(parent_ids.size())], machine.switches.back().id,
                 LinkKind::pcie);
        parent_ids.push_back(machine.switches.back().id);
    }
    for (auto count = 2 + random.pick_below(5); count > 0; --count) {
        const auto id = fmt::format("gpu{}", count);
        add_link(parent_ids[random.pick_below(parent_ids.size())], id, LinkKind::pcie);
        for (const auto& other : machine.gpus) {
            if (random.pick_below(3) == 0) {
                add_link(other.id, id, LinkKind::nvlink);
            }
        }
        machine.gpus.push_back({.id = id});
    }
    return machine;
}

void expect_valid_route(const Machine& machine, const std::string& source_id,
                        const std::string& destination_id) {
    SCOPED_TRACE(source_id + " to " + destination_id);
    const auto route = find_route(machine, source_id, destination_id);
    ASSERT_TRUE(route);
    ASSERT_EQ(route->component_ids.size(), route->links.size() + 1);
    EXPECT_EQ(route->component_ids.front(), source_id);
    EXPECT_EQ(route->component_ids.back(), destination_id);
    EXPECT_EQ(std::set(route->component_ids.begin(), route->component_ids.end()).size(),
              route->component_ids.size());
    std::optional<double> minimum_peak;
    for (std::size_t hop_index = 0; hop_index < route->links.size(); ++hop_index) {
        const auto& link = *route->links[hop_index];
        EXPECT_TRUE(link.has_endpoint(route->component_ids[hop_index]) &&
                    link.has_endpoint(route->component_ids[hop_index + 1]));
        EXPECT_TRUE(hop_index == 0 || machine.find_gpu(route->component_ids[hop_index]) == nullptr);
        minimum_peak = link.peak_bandwidth && (!minimum_peak || link.peak_bandwidth < minimum_peak)
                           ? link.peak_bandwidth
                           : minimum_peak;
    }
    EXPECT_EQ(route->peak_bandwidth, minimum_peak);
    EXPECT_EQ(find_route(machine, destination_id, source_id).value().peak_bandwidth,
              route->peak_bandwidth);
    const bool has_direct_link = std::ranges::any_of(machine.links, [&](const Link& link) {
        return link.has_endpoint(source_id) && link.has_endpoint(destination_id);
    });
    EXPECT_EQ(route->links.size() == 1, has_direct_link);
}

TEST(RouteProperty, IsConnectedPathWithMinimumLinkPeakInBothDirections) {
    for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        RandomFieldFiller random(seed);
        const auto machine = make_random_machine(random);
        for (const auto& gpu : machine.gpus) {
            for (const auto& numa_node : machine.numa_nodes) {
                expect_valid_route(machine, numa_node.id, gpu.id);
            }
            for (const auto* peer = machine.gpus.data(); peer != &gpu; ++peer) {
                expect_valid_route(machine, peer->id, gpu.id);
            }
        }
    }
}

TEST(SizeProperty, ParsesEveryUnitSpellingAndFormattedOutput) {
    RandomFieldFiller random(1);
    for (int trial = 0; trial < 500; ++trial) {
        const auto count = 1 + random.pick_below(1023);
        const auto power = 1 + random.pick_below(3);
        const auto bytes = count << (10 * power);
        const auto unit = std::string(1, "KMG"[power - 1]) +
                          std::array{"", "B", "i", "iB"}.at(random.pick_below(4));
        const auto text =
            fmt::format("{}{}{}", count, std::array{"", " ", "\t"}.at(random.pick_below(3)),
                        random.pick_below(2) == 0 ? unit : to_lower_case(unit));
        ASSERT_EQ(parse_size(text), bytes) << text;
        ASSERT_EQ(parse_size(format_size(bytes)), bytes);
        ASSERT_EQ(parse_size(std::to_string(bytes)), bytes);
    }
}

TEST(SizeRangeProperty, IncludesBothBoundsAndAtMostDoublesPerStep) {
    RandomFieldFiller random(2);
    for (int trial = 0; trial < 500; ++trial) {
        const auto min_bytes = 1 + random.pick_below(std::size_t{1} << random.pick_below(30));
        const auto max_bytes =
            min_bytes + random.pick_below(std::size_t{1} << random.pick_below(39));
        const auto sizes = parse_sizes(fmt::format("{}..{}", min_bytes, max_bytes));
        ASSERT_EQ(std::pair(sizes.front(), sizes.back()), std::pair(min_bytes, max_bytes));
        ASSERT_EQ(std::ranges::adjacent_find(sizes,
                                             [](auto size, auto next_size) {
                                                 return next_size <= size || next_size > 2 * size;
                                             }),
                  sizes.end())
            << min_bytes << ".." << max_bytes;
    }
}

}  // namespace
}  // namespace linkmeter
