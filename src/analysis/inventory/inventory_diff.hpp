#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace linkmeter {

/// The differences between two lists. The pointers refer to the elements of those lists.
template <class Entry>
struct InventoryDiff {
    struct Match {
        const Entry* expected_device;
        const Entry* actual_device;
    };

    /// The entries that only the expected list has, in the order of the expected list.
    std::vector<const Entry*> removed;
    /// The entries that only the actual list has, in the order of the actual list.
    std::vector<const Entry*> added;
    /// The entries that both lists have, in the order of the actual list.
    std::vector<Match> matched;
};

/// Matches the entries of two lists by key. `get_key` must return a reference to a string.
template <class Entries, class KeyGetter>
auto diff_by_key(const Entries& expected, const Entries& actual, KeyGetter get_key) {
    using Entry = std::ranges::range_value_t<Entries>;
    std::map<std::string_view, const Entry*> expected_by_key;
    for (const auto& entry : expected) {
        expected_by_key.emplace(std::invoke(get_key, entry), &entry);
    }
    InventoryDiff<Entry> diff;
    std::set<std::string_view> actual_keys;
    for (const auto& entry : actual) {
        const std::string_view key = std::invoke(get_key, entry);
        actual_keys.insert(key);
        if (const auto found = expected_by_key.find(key); found != expected_by_key.end()) {
            diff.matched.push_back({found->second, &entry});
        } else {
            diff.added.push_back(&entry);
        }
    }
    for (const auto& entry : expected) {
        if (!actual_keys.contains(std::invoke(get_key, entry))) {
            diff.removed.push_back(&entry);
        }
    }
    return diff;
}

/// Matches PCI devices by bus id. Component ids such as "gpu3" are unsuitable, because the devices
/// after a missing device are renumbered.
template <class Device>
InventoryDiff<Device> diff_by_bus_id(const std::vector<Device>& expected,
                                     const std::vector<Device>& actual) {
    return diff_by_key(expected, actual, &Device::bus_id);
}

template <class Device>
const Device* find_by_bus_id(const std::vector<Device>& devices, const std::string& bus_id) {
    const auto found = std::ranges::find(devices, bus_id, &Device::bus_id);
    return found == devices.end() ? nullptr : &*found;
}

}  // namespace linkmeter
