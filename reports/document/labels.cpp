#include "reports/document/labels.hpp"

#include <algorithm>

#include "analysis/query/selection.hpp"

namespace linkmeter {

std::string format_identifier(std::string identifier) {
    std::ranges::replace(identifier, '_', ' ');
    return identifier;
}

std::string get_method_label(const Result& result) {
    return result.method == Method::copy_engine ? "engine" : get_name(result.method);
}

std::string get_direction_label(const Result& result) {
    return is_destination_gpu(result) ? "H2D" : "D2H";
}

int get_transfer_set_number(const Result& result) {
    return result.probe == ProbeId::transfer ? result.concurrency_group : 0;
}

const char* get_simulated_suffix(bool is_simulated) {
    return is_simulated ? " (simulated)" : "";
}

std::string format_node_title(const Run& run) {
    return (run.host_name.empty() ? "Node" : run.host_name) +
           get_simulated_suffix(run.is_simulated);
}

}  // namespace linkmeter
