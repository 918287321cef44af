#include "reports/document/cells.hpp"
#include "reports/document/labels.hpp"
#include "reports/node/node_sections.hpp"
#include "util/units.hpp"

namespace linkmeter {

Document build_transfer_sections(const Run& run, const PathLimits& limits) {
    Document document;

    for (const auto& transfer_set :
         group_results(select_probe_results(run, ProbeId::transfer), get_transfer_set_number)) {
        Table table{.columns = {{"from", Align::left},
                                {"to", Align::left},
                                {"executor", Align::left},
                                {"method", Align::left},
                                {"memory", Align::left},
                                {"size"},
                                {"link", Align::left},
                                {"peak"},
                                {"bandwidth"},
                                {}}};
        const auto add_row = [&](Row labels, const Row& value_cells) {
            labels.insert(labels.end(), value_cells.begin(), value_cells.end());
            table.rows.push_back(std::move(labels));
        };
        for (const auto* result : transfer_set) {
            const auto limit = limits.get_limit(*result);
            add_row(
                {result->source, result->destination, result->executor,
                 format_identifier(result->method), format_identifier(result->memory),
                 format_size(result->bytes), limit.bottleneck_description, format_path_peak(limit)},
                make_percentage_builder(limits)({result}));
        }
        const bool is_concurrent = transfer_set.front()->concurrency_group > 0;
        if (is_concurrent) {
            add_row({"total",
                     {},
                     {},
                     {},
                     {},
                     {},
                     {},
                     format_path_peak(limits.get_aggregate_limit(transfer_set))},
                    make_total_percentage_builder(limits)(transfer_set));
        }
        document.push_back(
            {is_concurrent ? "Concurrent transfers" : "Individual transfers", "GB/s", table});
    }
    return document;
}

}  // namespace linkmeter
