#pragma once

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "analysis/compare/node_description.hpp"

// Built-in descriptions of well-known nodes, from publications of operators, vendors and users.

namespace linkmeter {

/// `value` is in the unit of `field`.
struct PublishedSpec {
    SpecField field;
    std::variant<double, const char*> value;
    const Publication* publication;
    std::string remark;
};

struct PublishedLink {
    LinkKind kind = LinkKind::pcie;
    /// Unlike a discovered link, a published NVLink also has a generation.
    LinkMode mode;
    double peak_rate = 0;  ///< theoretical peak in GB/s per direction
    const Publication* publication = nullptr;
    std::string remark;
    /// Pairs of GPU indices. If empty, every GPU has this link to an NVSwitch.
    std::vector<std::array<int, 2>> gpu_pairs;
};

struct PublishedRate {
    /// Either a case on this node, which RateClassifier maps to a quantity, or a quantity that
    /// combines several cases.
    std::variant<Result, Quantity> subject;
    double value = 0;
    const Publication* publication;
    std::string remark;
};

struct PublishedNode {
    std::string name;  ///< "@summit"
    std::string description;
    std::vector<PublishedSpec> specs;
    PublishedLink host_link;
    std::vector<PublishedLink> peer_links;
    /// The NUMA node of each GPU. If empty, there is one NUMA node per socket and the GPUs are
    /// distributed evenly.
    std::vector<int> gpu_numa_indices;
    std::vector<PublishedRate> rates;
    std::vector<std::string> caveats;
};

std::vector<PublishedNode> list_published_nodes();
/// Returns the names of all published nodes as one comma-separated list.
std::string format_published_names();

/// Throws InputError, listing the valid names, if `name` is unknown.
NodeDescription describe_published_node(const std::string& name);

}  // namespace linkmeter
