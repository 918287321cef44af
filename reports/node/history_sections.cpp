#include <fmt/core.h>

#include <algorithm>

#include "reports/charts/chart_data.hpp"
#include "reports/node/key_metrics.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"
#include "util/units.hpp"
#include "util/utc_time.hpp"

namespace linkmeter {
namespace {

constexpr std::size_t max_history_run_count = 60;

struct MetricSeries {
    std::string title;
    std::string component_label;
    /// Matches the component across runs. For a GPU the key is the PCI bus id, because the `gpuN`
    /// ids shift when a GPU is missing. For other components the key is the component id.
    std::string component_key;
    std::vector<Point> saved_points;
    std::optional<Point> current_point;
};

class MetricHistory {
public:
    explicit MetricHistory(const Run& run) : current_run_(&run) { add_run(run); }

    /// Adds a point for each key metric of `run`. Returns false if no point was added.
    bool add_run(const Run& run) {
        const auto start_time = parse_time(run.start_time);
        const auto key_metrics = start_time ? find_key_metrics(run) : std::vector<KeyMetric>{};
        for (const auto& key_metric : key_metrics) {
            auto& series =
                find_or_add_series(key_metric, run.machine.find_gpu(key_metric.component_id));
            const Point point{static_cast<double>(*start_time), *key_metric.result->value};
            if (&run == current_run_) {
                series.current_point = point;
            } else {
                series.saved_points.push_back(point);
            }
        }
        return !key_metrics.empty();
    }

    [[nodiscard]] const std::vector<MetricSeries>& get_series() const { return series_; }

private:
    MetricSeries& find_or_add_series(const KeyMetric& key_metric, const Gpu* gpu) {
        const auto& component_key =
            gpu != nullptr && !gpu->bus_id.empty() ? gpu->bus_id : key_metric.component_id;
        const auto existing_series = std::ranges::find_if(series_, [&](const MetricSeries& series) {
            return series.title == key_metric.title && series.component_key == component_key;
        });
        if (existing_series != series_.end()) {
            return *existing_series;
        }
        const auto& gpus = current_run_->machine.gpus;
        const auto current_gpu = std::ranges::find(gpus, component_key, &Gpu::bus_id);
        return series_.emplace_back(MetricSeries{
            key_metric.title, current_gpu != gpus.end() ? current_gpu->id : component_key,
            component_key});
    }

    const Run* current_run_;
    std::vector<MetricSeries> series_;
};

Row build_history_row(const MetricSeries& series, bool should_show_title) {
    std::vector<double> values;
    std::ranges::transform(series.saved_points, std::back_inserter(values), &Point::y);
    const double median_value = compute_median(values);
    return {should_show_title ? series.title : "",
            series.component_label,
            std::to_string(values.size()),
            format_value(std::ranges::min(values)),
            format_value(median_value),
            format_value(std::ranges::max(values)),
            series.current_point ? Cell(format_value(series.current_point->y), TextStyle::strong)
                                 : Cell("-", TextStyle::faint),
            {series.current_point && median_value > 0
                 ? fmt::format("{:.0f}%", 100 * series.current_point->y / median_value)
                 : "",
             TextStyle::faint}};
}

Curve build_history_curve(const MetricSeries& series) {
    Curve curve{series.component_label, series.saved_points};
    std::ranges::reverse(curve.points);
    if (series.current_point) {
        curve.points.push_back(*series.current_point);
    }
    std::ranges::stable_sort(curve.points, {}, &Point::x);
    return curve;
}

}  // namespace

Document build_history_sections(const Run& run, const SavedRuns& saved_runs) {
    MetricHistory history(run);
    std::size_t run_count = 0;
    for (std::size_t run_index = 0; run_index < std::min(saved_runs.count, max_history_run_count);
         ++run_index) {
        // The current run may already be saved, and must not be compared with itself.
        if (const auto saved_run = saved_runs.load_run(run_index); saved_run && *saved_run != run) {
            run_count += history.add_run(*saved_run) ? 1 : 0;
        }
    }
    if (run_count == 0) {
        return {};
    }
    Section section{.title = "Comparison with " + format_count(run_count, "saved run"),
                    .subtitle = "GB/s, best of all copy methods; this run also as % of the median",
                    .table = {.columns = {{"", Align::left},
                                          {"", Align::left},
                                          {"runs"},
                                          {"minimum"},
                                          {"median"},
                                          {"maximum"},
                                          {"this run"},
                                          {}}}};
    std::vector<std::string> titles;
    for (const auto& series : history.get_series()) {
        if (!series.saved_points.empty() && std::ranges::count(titles, series.title) == 0) {
            titles.push_back(series.title);
        }
    }
    for (const auto& title : titles) {
        LineChart chart{.title = title,
                        .x_axis = {.label = "UTC", .tick_format = TickFormat::date},
                        .y_axis = {.label = "GB/s", .includes_zero = true}};
        for (const auto& series : history.get_series()) {
            if (series.title == title && !series.saved_points.empty()) {
                section.table.rows.push_back(build_history_row(series, chart.curves.empty()));
                chart.curves.push_back(build_history_curve(series));
            }
        }
        if (const auto start_time = parse_time(run.start_time)) {
            chart.vertical_lines = {{"this run", static_cast<double>(*start_time)}};
        }
        highlight_outlier_curves(chart);
        section.figures.emplace_back(std::move(chart));
    }
    return {section};
}

}  // namespace linkmeter
