#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "analysis/evaluation/rate_comparator.hpp"
#include "analysis/fleet/network_rules.hpp"
#include "analysis/query/median_deviation.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using NetworkNode = const NetworkRecord*;

/// The minimum ratio of a route's speed to the typical speed. Two transfers that share a switch
/// uplink each get half of its bandwidth, so this threshold is lower than that of a whole node.
constexpr double min_pair_ratio = 0.6;
/// RDMA reaches over 90% of the port rate; one TCP stream reaches under 50% of a fast port.
constexpr double min_port_utilization = 0.6;
constexpr std::size_t max_listed_pair_count = 10;

/// A measurement between two nodes that both have a run.
struct NetworkRoute {
    NetworkNode sender = nullptr;
    NetworkNode receiver = nullptr;
    const NetworkMeasurement* measurement = nullptr;
    /// Rate of the slower port in GB/s; zero if unknown.
    double port_rate = 0;
    /// The bandwidth or latency that healthy nodes with this `port_rate` reach.
    double typical_value = 0;
    /// Measured speed divided by typical speed.
    double speed_ratio = 0;

    [[nodiscard]] Rate get_rate() const {
        return {measurement->value, measurement->series.traffic == NetworkTraffic::latency};
    }
};
using NetworkRoutes = std::vector<NetworkRoute>;

/// The outgoing or the incoming routes of one node.
struct NodeRouteSummary {
    const NetworkRoute* best_route = nullptr;
    std::size_t partner_count = 0;
};

bool is_low_noise_series(const NetworkSeries& series) {
    return series.traffic == NetworkTraffic::one_way && series.buffers == NetworkBuffers::pageable;
}

RateComparison compare_with_typical_value(const NetworkRoute& route, double min_ratio) {
    const auto rate = route.get_rate();
    auto expectation = make_relative_expectation(ExpectationSource::fleet, route.typical_value,
                                                 min_ratio, rate.is_latency);
    expectation.allows_critical = is_low_noise_series(route.measurement->series);
    return compare_rate(rate, expectation);
}

RateComparison compare_with_port_rate(const NetworkRoute& route) {
    return compare_rate(route.get_rate(),
                        make_relative_expectation(ExpectationSource::hardware, route.port_rate,
                                                  min_port_utilization, false));
}

std::map<NetworkSeries, NetworkRoutes> group_routes_by_series(
    const std::vector<NetworkRecord>& records) {
    std::unordered_map<std::string_view, NetworkNode> node_by_host;
    for (const auto& record : records) {
        node_by_host.emplace(record.host, &record);
    }
    std::map<NetworkSeries, NetworkRoutes> routes_by_series;
    for (const auto& record : records) {
        for (const auto& measurement : record.measurements) {
            const auto partner_entry = node_by_host.find(measurement.partner_host);
            const bool is_large_enough = measurement.series.traffic == NetworkTraffic::latency ||
                                         measurement.bytes >= min_evaluated_bytes;
            if (is_large_enough && partner_entry != node_by_host.end() &&
                partner_entry->second != &record) {
                const auto& rail = measurement.series.rail;
                routes_by_series[measurement.series].push_back(
                    {&record, partner_entry->second, &measurement,
                     std::min(record.get_port_rate(rail),
                              partner_entry->second->get_port_rate(rail))});
            }
        }
    }
    return routes_by_series;
}

/// Sets `typical_value` and `speed_ratio` of each route. Congestion and slow partners can only
/// lower a speed, so each sender is represented by its fastest route. The typical speed is the
/// upper quartile over the senders with the same port rate, which is valid even if most nodes are
/// slow.
void compute_route_ratios(NetworkRoutes& routes, bool is_latency) {
    std::map<double, std::map<NetworkNode, double>> best_speeds_by_port_rate;
    for (const auto& route : routes) {
        auto& best_speed = best_speeds_by_port_rate[route.port_rate][route.sender];
        best_speed = std::max(best_speed, route.get_rate().get_speed());
    }
    std::map<double, double> typical_speed_by_port_rate;
    for (const auto& [port_rate, speed_by_node] : best_speeds_by_port_rate) {
        std::vector<double> speeds;
        for (const auto& [node, best_speed] : speed_by_node) {
            speeds.push_back(best_speed);
        }
        typical_speed_by_port_rate[port_rate] = compute_quantile(speeds, 0.75);
    }
    for (auto& route : routes) {
        route.typical_value = to_speed(typical_speed_by_port_rate[route.port_rate], is_latency);
        route.speed_ratio =
            route.get_rate().get_speed() / typical_speed_by_port_rate[route.port_rate];
    }
}

std::map<NetworkNode, NodeRouteSummary> summarize_routes_by_node(const NetworkRoutes& routes,
                                                                 bool is_sending) {
    std::map<NetworkNode, NodeRouteSummary> route_summaries;
    for (const auto& route : routes) {
        auto& route_summary = route_summaries[is_sending ? route.sender : route.receiver];
        route_summary.best_route = route_summary.best_route == nullptr ||
                                           route.speed_ratio > route_summary.best_route->speed_ratio
                                       ? &route
                                       : route_summary.best_route;
        ++route_summary.partner_count;
    }
    return route_summaries;
}

/// Returns the minimum ratio of a node's best speed to the typical speed. For a low-noise series
/// the ratio rises from 0.7 up to 0.93 if at least 16 nodes agree closely.
double compute_min_node_ratio(const NetworkSeries& series,
                              const std::map<NetworkNode, NodeRouteSummary>& route_summaries) {
    if (!is_low_noise_series(series)) {
        return series.traffic == NetworkTraffic::latency ? 0.33 : min_pair_ratio;
    }
    constexpr std::size_t min_node_count = 16;
    constexpr double lowest_min_ratio = 0.7;
    if (route_summaries.size() < min_node_count) {
        return lowest_min_ratio;
    }
    std::vector<double> ratios;
    ratios.reserve(route_summaries.size());
    for (const auto& [node, route_summary] : route_summaries) {
        ratios.push_back(route_summary.best_route->speed_ratio);
    }
    return std::clamp(1 - (10 * compute_median_deviation(ratios, 1)), lowest_min_ratio, 0.93);
}

std::string format_route_comparison(const NetworkRoute& route) {
    const auto& series = route.measurement->series;
    return fmt::format("{}, expected {} ({})",
                       format_network_value(series, route.measurement->value),
                       format_network_value(series, route.typical_value), describe_series(series));
}

/// Returns the id of the NIC that has port `rail`. If `rail` is empty, returns the id of the only
/// NIC that carried traffic. Returns "" if there is no such NIC.
std::string find_suspect_nic(NetworkNode node, const std::string& rail) {
    std::set<std::string> nic_ids;
    for (const auto& port : node->ports) {
        if (rail.empty() ? std::ranges::count(node->active_port_names, port.name) > 0
                         : port.name == rail) {
            nic_ids.insert(port.nic_id);
        }
    }
    return nic_ids.size() == 1 ? *nic_ids.begin() : "";
}

class NetworkRateEvaluator {
public:
    explicit NetworkRateEvaluator(std::vector<Finding>& findings) : findings_(&findings) {}

    void evaluate_series(const NetworkSeries& series, NetworkRoutes routes) {
        compute_route_ratios(routes, series.traffic == NetworkTraffic::latency);
        evaluate_nodes(series, summarize_routes_by_node(routes, true), true);
        if (series.traffic == NetworkTraffic::one_way) {
            evaluate_nodes(series, summarize_routes_by_node(routes, false), false);
        }
        std::erase_if(routes, [&](const NetworkRoute& route) {
            return finding_index_by_node_.contains(route.sender) ||
                   finding_index_by_node_.contains(route.receiver);
        });
        if (series == NetworkSeries{}) {
            evaluate_pairs(routes);
        }
        if (is_low_noise_series(series)) {
            evaluate_port_utilization(series, routes);
        }
    }

private:
    void evaluate_nodes(const NetworkSeries& series,
                        const std::map<NetworkNode, NodeRouteSummary>& route_summaries,
                        bool is_sending) {
        const double min_ratio = compute_min_node_ratio(series, route_summaries);
        // A busy core increases latency, and bidirectional rates vary, so those series need more
        // partners before a node is reported.
        const std::size_t min_partner_count = series.traffic == NetworkTraffic::one_way ? 2 : 6;
        for (const auto& [node, route_summary] : route_summaries) {
            const auto comparison =
                compare_with_typical_value(*route_summary.best_route, min_ratio);
            if (comparison.is_below_threshold && route_summary.partner_count >= min_partner_count) {
                const auto* direction_text = series.traffic != NetworkTraffic::one_way
                                                 ? "the best result is"
                                             : is_sending ? "the highest send bandwidth is"
                                                          : "the highest receive bandwidth is";
                report_slow_node(
                    node, series, comparison.is_critical ? Severity::critical : Severity::warning,
                    fmt::format(
                        "over {}, {} {}", format_count(route_summary.partner_count, "partner"),
                        direction_text, format_route_comparison(*route_summary.best_route)));
            }
        }
    }

    /// Creates one finding per node. A later call for the same node adds `message` as evidence, and
    /// the suspect NIC as a component.
    void report_slow_node(NetworkNode node, const NetworkSeries& series, Severity severity,
                          const std::string& message) {
        const auto [finding_index_entry, is_new] =
            finding_index_by_node_.emplace(node, findings_->size());
        if (is_new) {
            findings_->push_back(make_network_finding(severity, FindingCode::slow_node,
                                                      {node->host},
                                                      "low network performance: " + message));
        }
        auto& finding = (*findings_)[finding_index_entry->second];
        if (!is_new) {
            finding.severity = std::max(finding.severity, severity);
            finding.evidence.push_back(message);
        }
        if (const auto nic_id = find_suspect_nic(node, series.rail);
            !nic_id.empty() && std::ranges::count(finding.component_ids, nic_id) == 0) {
            finding.component_ids.push_back(nic_id);
        }
    }

    void evaluate_pairs(NetworkRoutes routes) {
        const auto route_count = routes.size();
        std::erase_if(routes, [](const NetworkRoute& route) {
            return !compare_with_typical_value(route, min_pair_ratio).is_below_threshold;
        });
        std::ranges::stable_sort(routes, {}, &NetworkRoute::speed_ratio);
        std::set<std::pair<NetworkNode, NetworkNode>> reported_pairs;
        std::vector<Finding> pair_findings;
        for (const auto& route : routes) {
            if (reported_pairs.insert(std::minmax(route.sender, route.receiver)).second) {
                pair_findings.push_back(make_pair_finding(
                    Severity::warning, FindingCode::slow_pair, route.sender->host,
                    route.receiver->host,
                    fmt::format("{} sends to {} at {}", route.sender->host, route.receiver->host,
                                format_route_comparison(route))));
            }
        }
        if (pair_findings.size() > max_listed_pair_count) {
            auto& worst_finding = pair_findings.front();
            for (std::size_t i = 1; i < max_listed_pair_count; ++i) {
                worst_finding.evidence.push_back(pair_findings[i].message);
            }
            worst_finding.message =
                fmt::format("{} of {} routes between healthy nodes are slow; the slowest is {}",
                            routes.size(), route_count, worst_finding.message);
            pair_findings.resize(1);
        }
        std::ranges::move(pair_findings, std::back_inserter(*findings_));
    }

    /// Compares each node's best bandwidth with its port rate. Comparing nodes with each other
    /// cannot detect that all of them fell back to TCP.
    void evaluate_port_utilization(const NetworkSeries& series, const NetworkRoutes& routes) {
        struct UnderutilizedNodes {
            std::vector<std::string> hosts;
            std::vector<double> rates;
            std::set<std::string> active_port_names;
        };
        std::map<NetworkNode, const NetworkRoute*> best_routes;
        const auto get_utilization = [](const NetworkRoute& route) {
            return compare_with_port_rate(route).speed_ratio;
        };
        for (const auto& route : routes) {
            if (route.port_rate > 0) {
                const auto*& best_route = best_routes[route.sender];
                best_route =
                    best_route == nullptr || get_utilization(route) > get_utilization(*best_route)
                        ? &route
                        : best_route;
            }
        }
        std::map<double, UnderutilizedNodes> nodes_by_port_rate;
        for (const auto& [node, route] : best_routes) {
            if (compare_with_port_rate(*route).is_below_threshold &&
                underutilized_nodes_.insert(node).second) {
                auto& slow_nodes = nodes_by_port_rate[route->port_rate];
                slow_nodes.hosts.push_back(node->host);
                slow_nodes.rates.push_back(route->measurement->value);
                slow_nodes.active_port_names.insert(node->active_port_names.begin(),
                                                    node->active_port_names.end());
            }
        }
        for (const auto& [port_rate, slow_nodes] : nodes_by_port_rate) {
            const double median_rate = compute_median(slow_nodes.rates);
            findings_->push_back(make_network_finding(
                Severity::warning, FindingCode::under_port_rate, slow_nodes.hosts,
                fmt::format("MPI bandwidth is {}, {:.0f}% of the {:g} Gb/s port rate, expected at "
                            "least {:.0f}% ({})",
                            format_network_value(series, median_rate),
                            100 * median_rate / port_rate, port_rate * 8,
                            100 * min_port_utilization, describe_series(series))));
            if (!slow_nodes.active_port_names.empty()) {
                findings_->back().evidence = {"ports that carried the traffic: " +
                                              join_strings({slow_nodes.active_port_names.begin(),
                                                            slow_nodes.active_port_names.end()},
                                                           ", ")};
            }
        }
    }

    std::vector<Finding>* findings_;
    /// The slow nodes, each with the index of its finding in `findings_`.
    std::map<NetworkNode, std::size_t> finding_index_by_node_;
    std::set<NetworkNode> underutilized_nodes_;
};

}  // namespace

void evaluate_network_rates(const std::vector<NetworkRecord>& records,
                            std::vector<Finding>& findings) {
    NetworkRateEvaluator evaluator(findings);
    for (auto& [series, routes] : group_routes_by_series(records)) {
        evaluator.evaluate_series(series, std::move(routes));
    }
}

}  // namespace linkmeter
