#pragma once

#include <string>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

using Nics = std::vector<const PciDevice*>;

/// Returns the NICs that carry job traffic. If the node has a high-speed network, such as
/// InfiniBand, only the NICs of that network are returned.
Nics select_job_nics(const Machine& machine);

/// Returns the names, such as "mlx5_0:1", of the RDMA ports of `nics` that are active.
std::vector<std::string> list_active_rdma_ports(const Nics& nics);

}  // namespace linkmeter
