#pragma once

#include <set>
#include <string>
#include <utility>

#include "measure/transfer.hpp"

namespace linkmeter {

class MeasurementContext;

/// Configures P2P access for one case. Every method throws Unavailable if the hardware or the
/// runtime does not support the configuration.
class PeerAccess {
public:
    explicit PeerAccess(MeasurementContext& context) : context_(&context) {}

    /// Enables access from the GPU `gpu_id` to the memory of the GPU `peer_id`.
    void enable_access(const std::string& gpu_id, const std::string& peer_id);
    /// Disables P2P access between the GPUs of a staged `transfer`, and enables it for any other
    /// `transfer` between GPUs.
    void configure_for_transfer(const Transfer& transfer);

private:
    void disable_unused_access(const std::string& gpu_id);

    MeasurementContext* context_;
    std::set<std::pair<std::string, std::string>> pairs_in_use_;
};

}  // namespace linkmeter
