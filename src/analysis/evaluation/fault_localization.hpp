#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "model/machine.hpp"

namespace linkmeter {

/// A unit of hardware that can fail independently. A GPU is one component, but its links and its
/// memory are separate fault domains.
struct FaultDomain {
    enum class Kind : std::uint8_t {
        pcie,       ///< the PCIe uplink of a device or a switch
        host_link,  ///< a GPU's NVLink, C2C or xGMI link to its CPU
        fabric,     ///< all P2P links of a GPU, the link between two GPUs, or an NVSwitch
        socket,     ///< the link between two CPU packages
        memory,     ///< the host memory of a NUMA node
        device      ///< the component itself, such as a GPU's memory and SMs
    };

    Kind kind = Kind::device;
    /// Holds two ids for a link between two GPUs or two CPUs, and one id otherwise.
    std::vector<std::string> component_ids;

    [[nodiscard]] bool is_host_side() const { return kind == Kind::memory || kind == Kind::socket; }
    bool operator==(const FaultDomain&) const = default;
    std::strong_ordering operator<=>(const FaultDomain&) const = default;
};

/// Returns the fault domain that contains `link`.
FaultDomain get_fault_domain(const Machine& machine, const Link& link);
/// Returns the domain of the link between `first_id` and `second_id`, which may be in either order.
FaultDomain make_link_domain(FaultDomain::Kind kind, const std::string& first_id,
                             const std::string& second_id);

struct RootCause {
    /// Holds several domains if the measurements cannot identify which of them is faulty.
    std::vector<FaultDomain> domains;
    /// The symptoms that this root cause explains, as indices into the input of `localize_faults`.
    std::vector<std::size_t> symptom_indices;

    [[nodiscard]] std::vector<std::string> get_component_ids() const;
    /// Joins the component labels with "or" if `domains` has several entries, and otherwise with
    /// "and".
    [[nodiscard]] std::string format_components(const Machine& machine) const;
};

/// Finds a small set of fault domains that explains every symptom (greedy set cover). A symptom is
/// a slow or failed result, and `candidates_by_symptom[i]` holds the domains that could cause
/// symptom i. A domain that is the only candidate of some symptom is chosen first, then the domain
/// that explains the most symptoms.
std::vector<RootCause> localize_faults(
    const std::vector<std::set<FaultDomain>>& candidates_by_symptom);

}  // namespace linkmeter
