#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/result.hpp"

namespace linkmeter::nvbandwidth {

/// Selects a transfer endpoint for a matrix cell: host memory, the GPU of the cell's row, the GPU
/// of the cell's column, or all peers of the column's GPU.
enum class EndpointRole : std::uint8_t { host, row, column, peers };

struct TestDefinition {
    /// The test name without the method suffix "_ce", "_sm" or "_tma".
    std::string_view name;
    ProbeId probe;
    EndpointRole source_role;
    EndpointRole destination_role;
    TrafficPattern traffic_pattern = TrafficPattern::single;
    const char* variant = "";
    Metric metric = Metric::copy;
};

inline bool is_pairwise(const TestDefinition& definition) {
    return definition.source_role == EndpointRole::row ||
           definition.destination_role == EndpointRole::row;
}

/// A result without endpoints, and the definition that gives the endpoints of each matrix cell.
struct ResultTemplate {
    TestDefinition definition;
    Result result;
};

/// Returns nullopt for an unsupported test.
std::optional<ResultTemplate> find_result_template(std::string_view name);

}  // namespace linkmeter::nvbandwidth
