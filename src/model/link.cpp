#include "model/link.hpp"

#include <cmath>

namespace linkmeter {

double round_peak_bandwidth(double peak_bandwidth) {
    const double steps_per_unit = peak_bandwidth < 20 ? 100 : 10;
    return std::round(peak_bandwidth * steps_per_unit) / steps_per_unit;
}

std::optional<double> compute_pcie_peak(LinkMode mode) {
    // The payload rate in Gb/s per lane for each generation. PCIe 1 and 2 use 8b/10b encoding, PCIe
    // 3 to 5 use 128b/130b, and PCIe 6 and 7 carry 242 payload bytes per 256-byte flit.
    constexpr std::array lane_gigabits{2.5 * 8 / 10,     5.0 * 8 / 10,     8.0 * 128 / 130,
                                       16.0 * 128 / 130, 32.0 * 128 / 130, 64.0 * 242 / 256,
                                       128.0 * 242 / 256};
    if (!mode.is_known() || mode.generation > static_cast<int>(lane_gigabits.size())) {
        return std::nullopt;
    }
    return round_peak_bandwidth(lane_gigabits.at(mode.generation - 1) * mode.lane_count / 8);
}

bool Link::is_degraded() const {
    if (loaded_mode.is_known()) {
        return loaded_mode.lane_count < max_mode.lane_count ||
               loaded_mode.generation < max_mode.generation;
    }
    // Some idle GPUs reduce link width together with speed to save power.
    return idle_mode.is_known() && idle_mode.lane_count < max_mode.lane_count &&
           idle_mode.generation >= max_mode.generation;
}

}  // namespace linkmeter
