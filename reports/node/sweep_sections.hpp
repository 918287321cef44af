#pragma once

#include <string>
#include <vector>

#include "analysis/query/path_limits.hpp"
#include "reports/document/pivot_table.hpp"

namespace linkmeter {

/// Results whose paths have the same bottleneck link type and theoretical peak. A median over paths
/// is meaningful only within such a group.
struct LinkTypeGroup {
    PathLimit limit;
    ResultSelection results;
};

std::vector<LinkTypeGroup> group_by_peak(const ResultSelection& results, const PathLimits& limits);
/// Returns a title suffix such as ", PCIe 5 x16".
std::string format_link_suffix(const LinkTypeGroup& group);

/// Adds a section of bandwidth by transfer size, as the median over paths. Adds nothing if each
/// path was measured at only one size.
void add_sweep_section(Document& document, const std::string& title,
                       const LinkTypeGroup& link_group, const LabelGetter& get_column_label,
                       const PathLimits& limits);

/// Adds the bandwidth of strided copies by row width.
void add_strided_section(Document& document, const std::string& title,
                         const LinkTypeGroup& link_group, const LabelGetter& get_column_label,
                         const PathLimits& limits);

}  // namespace linkmeter
