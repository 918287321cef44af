#include "store/path_template.hpp"

#include <algorithm>

namespace linkmeter {
namespace {

constexpr std::string_view host_placeholder = "%h";

}  // namespace

bool has_host_placeholder(std::string_view path_template) {
    return path_template.find(host_placeholder) != std::string_view::npos;
}

std::string expand_path_template(std::string path_template, std::string host) {
    // `host` may come from a run file, and must not cause path traversal.
    std::ranges::replace(host, '/', '_');
    host = host.starts_with('.') ? "_" + host : host;
    for (auto position = path_template.find(host_placeholder); position != std::string::npos;
         position = path_template.find(host_placeholder, position + host.size())) {
        path_template.replace(position, host_placeholder.size(), host);
    }
    return path_template;
}

}  // namespace linkmeter
