#pragma once

#include "model/machine.hpp"

namespace linkmeter {

/// The Linux kernel reports a working port as "active" on InfiniBand and as "up" on Ethernet.
inline bool is_port_up(const NicPort& port) {
    return port.state == "active" || port.state == "up";
}

}  // namespace linkmeter
