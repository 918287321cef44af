#include "analysis/compare/rate_properties.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <tuple>

#include "analysis/query/selection.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

/// True if the startup latency is negligible, so that results of different sizes are comparable. A
/// copy must have at least 16 MiB and take at least 60 us (60e3 ns, as 1 GB/s is 1 byte per ns).
bool is_size_independent(const Result& result) {
    return result.unit != Unit::gigabytes_per_second || result.bytes == 0 ||
           result.probe == ProbeId::host_memory ||
           (result.bytes >= 16 * MiB &&
            static_cast<double>(result.bytes) >= result.value.value_or(0) * 60e3);
}

/// Returns one value per path. For summed results, returns instead one sum per set of concurrent
/// transfers (`Result::concurrency_group`) whose transfers were all measured.
std::vector<double> collect_path_values(const ResultSelection& results) {
    std::vector<double> values;
    if (is_summed_result(*results.front())) {
        for (const auto& concurrent_results : group_results(results, &Result::concurrency_group)) {
            if (const auto rates = get_values(concurrent_results);
                rates.size() == concurrent_results.size()) {
                values.push_back(std::reduce(rates.begin(), rates.end()));
            }
        }
        return values;
    }
    for (const auto& path_results :
         group_results(filter_measured(results), [](const Result& result) {
             return std::tuple(result.source, result.destination, result.executor);
         })) {
        const auto* largest_result = std::ranges::max(path_results, {}, [](const Result* result) {
            return std::pair(result->thread_count, result->bytes);
        });
        values.push_back(largest_result->value.value_or(0));
    }
    return values;
}

std::vector<double> select_property_values(const std::vector<NodeProperty>& properties,
                                           const std::vector<Quantity>& quantities) {
    std::vector<double> values;
    for (const auto& property : properties) {
        if (property.value && std::ranges::count(quantities, property.quantity) > 0) {
            values.push_back(*property.value);
        }
    }
    return values;
}

void add_auxiliary_properties(std::vector<NodeProperty>& properties) {
    const auto add_property = [&](Quantity quantity, double value) {
        properties.push_back(make_node_property(std::move(quantity), {value}));
        properties.back().is_auxiliary = true;
    };
    const auto direction_rates = select_property_values(
        properties, {make_pinned_copy_quantity(true), make_pinned_copy_quantity(false)});
    if (direction_rates.size() == 2) {
        add_property(make_mean_h2d_d2h_quantity(),
                     std::midpoint(direction_rates[0], direction_rates[1]));
    }
    const auto kernel_rates =
        select_property_values(properties, {make_gpu_kernel_quantity(Metric::read),
                                            make_gpu_kernel_quantity(Metric::write),
                                            make_gpu_kernel_quantity(Metric::copy)});
    if (kernel_rates.size() == 3) {
        add_property(make_best_gpu_memory_quantity(), std::ranges::max(kernel_rates));
    }
}

}  // namespace

std::vector<NodeProperty> build_rate_properties(const Run& run, const RateClassifier& classifier) {
    // The inner key is the size in bytes, or zero for all size-independent results.
    std::map<Quantity, std::map<std::size_t, ResultSelection>> results_by_quantity;
    for (const auto& result : run.results) {
        const auto quantity = classifier.classify_result(result);
        if (quantity && (result.status != Status::skipped || is_summed_result(result))) {
            // Concurrent transfers that are summed must all get the same key, regardless of their
            // rates.
            const bool is_large_size =
                is_summed_result(result) ? result.bytes >= 16 * MiB : is_size_independent(result);
            results_by_quantity[*quantity][is_large_size ? 0 : result.bytes].push_back(&result);
        }
    }
    std::vector<NodeProperty> properties;
    for (const auto& [base_quantity, results_by_size] : results_by_quantity) {
        for (const auto& [bytes, results] : results_by_size) {
            auto quantity = base_quantity;
            if (bytes > 0) {
                quantity.conditions += ", " + format_size(bytes);
                quantity.conditions_sort_key += 1000 * static_cast<int>(std::bit_width(bytes));
            }
            const auto values = collect_path_values(results);
            auto property = values.empty() ? NodeProperty{.quantity = quantity}
                                           : make_node_property(quantity, values);
            property.failure_count = filter_results(results, has_failed).size();
            property.is_auxiliary = bytes > 0 && results_by_size.contains(0);
            if (property.value || property.failure_count > 0) {
                properties.push_back(std::move(property));
            }
        }
    }
    add_auxiliary_properties(properties);
    return properties;
}

}  // namespace linkmeter
