#pragma once

#include <optional>
#include <vector>

#include "analysis/compare/node_property.hpp"
#include "analysis/compare/peer_distances.hpp"

namespace linkmeter {

/// Maps results to quantities that are independent of specific GPU and NUMA node ids.
class RateClassifier {
public:
    explicit RateClassifier(const Run& run) : machine_(&run.machine), peer_distances_(run) {}

    /// Returns nullopt for a case that is too specific to compare between nodes. Ignores
    /// `result.bytes`.
    [[nodiscard]] std::optional<Quantity> classify_result(const Result& result) const;
    [[nodiscard]] const PeerDistances& get_peer_distances() const { return peer_distances_; }

private:
    const Machine* machine_;
    PeerDistances peer_distances_;
};

/// True for one of several concurrent transfers that are compared by their total bandwidth.
bool is_summed_result(const Result& result);

/// The quantity of a copy-engine transfer between a GPU and its local pinned memory.
Quantity make_pinned_copy_quantity(bool is_h2d);
/// The quantity of a kernel's access to the memory of a whole GPU.
Quantity make_gpu_kernel_quantity(Metric metric);

// Published quantities that combine several other quantities. For a run, build_rate_properties
// computes them as auxiliary properties.

Quantity make_mean_h2d_d2h_quantity();
Quantity make_best_gpu_memory_quantity();

}  // namespace linkmeter
