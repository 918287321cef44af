#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/fleet/network_record.hpp"
#include "util/units.hpp"

// Declarations shared by the rules of evaluate_network.

namespace linkmeter {

/// The bandwidth of a message below this size depends more on the CPUs than on the link.
inline constexpr std::size_t min_evaluated_bytes = MiB;

/// Returns the hosts of the non-empty records. A measurement is evaluated only if both of its hosts
/// are in this set.
std::set<std::string_view> collect_measured_hosts(const std::vector<NetworkRecord>& records);

/// Returns a finding with the default next step of `code`. Sets `Finding::host` if `hosts` has one
/// element, and otherwise names the hosts in the message.
Finding make_network_finding(Severity severity, FindingCode code,
                             const std::vector<std::string>& hosts, const std::string& message);
Finding make_pair_finding(Severity severity, FindingCode code, const std::string& first_host,
                          const std::string& second_host, const std::string& message);

/// Reports slow nodes, slow pairs, and rates far below the port rate.
void evaluate_network_rates(const std::vector<NetworkRecord>& records,
                            std::vector<Finding>& findings);

}  // namespace linkmeter
