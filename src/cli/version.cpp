#include "cli/version.hpp"

#include <fmt/core.h>

#include "util/text.hpp"
#include "workflow/dependency_status.hpp"

namespace linkmeter {

std::string format_version() {
    std::string text = "linkmeter " LINKMETER_VERSION "\n";
    for (const auto& status : collect_dependency_statuses()) {
        text += fmt::format("  {:<10}{:<9}{}\n", status.name, status.is_found ? "found" : "missing",
                            sanitize_text(status.description));
    }
    return text;
}

}  // namespace linkmeter
