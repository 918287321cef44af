#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "util/units.hpp"

// The test executable exports the ROCm SMI functions and is loaded in place of the library.

struct FakeRocmDevice {
    std::uint64_t encoded_bus_id = 0;  ///< zero makes the bus id query fail
    std::uint64_t used_bytes = 300 * linkmeter::MiB;
    bool has_process = false;
    std::map<std::uint32_t, int> link_count_by_peer;
};

/// Returns the mutable state that the fake ROCm SMI functions report.
std::vector<FakeRocmDevice>& get_fake_rocm_devices();
