#include "probes/soak/soak_probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <set>

#include "measure/measurement_context.hpp"
#include "measure/sampling.hpp"
#include "probes/soak/soak_loads.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr double max_soak_step_count = 60;
constexpr double max_burst_seconds = 0.25;

/// One step of a soak test, which runs bursts of all loads in turn from `start_seconds` to
/// `end_seconds` after the start of the test. Each result of a load has two entries in `results`:
/// the median over the bursts at index 2i, and the minimum at index 2i + 1.
struct SoakStep {
    std::shared_ptr<const std::vector<SoakLoad>> loads;
    double start_seconds = 0;
    double end_seconds = 0;
    /// The host clock time at which the test started. All steps share it, so that a step that ends
    /// late does not delay the end of later steps.
    std::shared_ptr<std::optional<double>> soak_start_time;

    void operator()(MeasurementContext& context, std::vector<Result>& results) const {
        const double start_time =
            soak_start_time->value_or(context.get_time_seconds() - start_seconds);
        *soak_start_time = start_time;
        std::vector<std::vector<double>> rates(results.size() / 2);
        bool has_measurement = true;
        for (bool is_first_round = true;
             has_measurement &&
             (is_first_round || context.get_time_seconds() < start_time + end_seconds);
             is_first_round = false) {
            const double seconds_per_load =
                (start_time + end_seconds - context.get_time_seconds()) /
                static_cast<double>(loads->size());
            has_measurement = false;
            std::size_t result_index = 0;
            for (const auto& load : *loads) {
                for (const auto& burst_result :
                     load.run_burst(context, std::min(seconds_per_load, max_burst_seconds))) {
                    if (burst_result.value) {
                        rates[result_index].push_back(*burst_result.value);
                        has_measurement = true;
                    } else if (results[2 * result_index].status != Status::failed) {
                        mark_unmeasured(results[2 * result_index], burst_result.status,
                                        burst_result.reason);
                    }
                    ++result_index;
                }
            }
        }
        for (std::size_t result_index = 0; result_index < rates.size(); ++result_index) {
            if (results[2 * result_index].reason.code == ReasonCode::none) {
                record_estimate(results[2 * result_index],
                                {.median = compute_median(rates[result_index])});
                record_estimate(results[(2 * result_index) + 1],
                                {.median = std::ranges::min(rates[result_index])});
            }
        }
    }
};

std::optional<double> parse_step_end_seconds(const Result& result) {
    return result.probe == ProbeId::soak
               ? parse_number<double>(result.variant.substr(0, result.variant.find(' ')))
               : std::nullopt;
}

/// Merges the results, GPUs and queue counts of all loads into one case.
Case merge_load_cases(const std::vector<SoakLoad>& loads) {
    Case merged_case{.gpu_ids = loads.front().planned_case.gpu_ids};
    for (const auto& load : loads) {
        merged_case.queue_count = std::max(merged_case.queue_count, load.planned_case.queue_count);
        for (const auto& result : load.planned_case.results) {
            merged_case.results.insert(merged_case.results.end(), 2, result);
            merged_case.results.back().metric = Metric::lowest;
        }
    }
    return merged_case;
}

RateTrace& find_or_add_trace(std::vector<RateTrace>& traces, const Result& result) {
    // The method of an FMA trace is its precision.
    const auto method = result.unit == Unit::gigabytes_per_second
                            ? result.method
                            : OpenEnum(result.metric == Metric::fp32 ? Method::fp32 : Method::fp64);
    const auto existing_trace = std::ranges::find_if(traces, [&](const RateTrace& trace) {
        return trace.source == result.source && trace.destination == result.destination &&
               trace.method == method;
    });
    return existing_trace != traces.end()
               ? *existing_trace
               : traces.emplace_back(RateTrace{result.source, result.destination, method});
}

}  // namespace

Cases plan_soak(const Machine& machine, double seconds) {
    const auto loads = std::make_shared<const std::vector<SoakLoad>>(plan_soak_loads(machine));
    if (loads->empty()) {
        return {};
    }
    const auto soak_start_time = std::make_shared<std::optional<double>>();
    const int step_count = static_cast<int>(std::clamp(seconds, 1.0, max_soak_step_count));
    Cases cases(step_count, merge_load_cases(*loads));
    for (int step_index = 0; step_index < step_count; ++step_index) {
        const double end_seconds = seconds * (step_index + 1) / step_count;
        for (auto& result : cases[step_index].results) {
            result.variant = fmt::format("{:g} s", end_seconds);
        }
        cases[step_index].measure_results =
            SoakStep{loads, seconds * step_index / step_count, end_seconds, soak_start_time};
    }
    return cases;
}

std::optional<double> get_soak_step_end_seconds(const Case& planned_case) {
    return planned_case.results.empty() ? std::nullopt
                                        : parse_step_end_seconds(planned_case.results.front());
}

void build_soak_traces(Run& run) {
    if (!run.soak_traces) {
        return;
    }
    std::vector<Result> remaining_results;
    std::set<std::tuple<ComponentId, ComponentId, OpenEnum<Metric>, Status>> reported_failures;
    RateTracePoint* point = nullptr;
    for (auto& result : run.results) {
        const auto step_end_seconds = parse_step_end_seconds(result);
        const bool is_minimum = result.metric == Metric::lowest;
        if (step_end_seconds && result.value && !is_minimum) {
            point = &find_or_add_trace(run.soak_traces->rate_traces, result)
                         .points.emplace_back(RateTracePoint{*step_end_seconds, *result.value});
        } else if (step_end_seconds && result.value && point != nullptr) {
            point->minimum = *result.value;
        } else if (!step_end_seconds ||
                   (!is_minimum &&
                    reported_failures
                        .emplace(result.source, result.destination, result.metric, result.status)
                        .second)) {
            remaining_results.push_back(std::move(result));
        }
    }
    run.results = std::move(remaining_results);
}

}  // namespace linkmeter
