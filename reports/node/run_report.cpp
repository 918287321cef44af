#include "reports/node/run_report.hpp"

#include "reports/formats/findings_report.hpp"
#include "reports/node/node_sections.hpp"

namespace linkmeter {

Document build_run_report(const Run& run, const Evaluation& evaluation) {
    const PathLimits limits(run.machine);
    Document document{build_node_summary(run)};
    append_sections(document, build_measurement_chapters(run, limits));
    std::erase_if(document,
                  [](const Section& section) { return section.role == SectionRole::chapter; });
    append_sections(document, build_caveat_sections(run, limits));
    append_sections(document, build_findings_report(evaluation.finding_set));
    return document;
}

}  // namespace linkmeter
