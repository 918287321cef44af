#include "topology/xml_text.hpp"

#include <fmt/core.h>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

constexpr auto npos = std::string::npos;

/// Removes comments, the XML declaration and the DOCTYPE.
std::string strip_xml_declarations(std::string_view text) {
    std::string elements;
    while (!text.empty()) {
        const auto tag_start = std::min(text.find('<'), text.size());
        elements += text.substr(0, tag_start);
        text.remove_prefix(tag_start);
        if (text.starts_with("<!") || text.starts_with("<?")) {
            const std::string_view terminator = text.starts_with("<!--") ? "-->" : ">";
            const auto terminator_index = text.find(terminator);
            if (terminator == ">" && text.substr(0, terminator_index).find('[') != npos) {
                throw InputError("XML entities and CDATA are not allowed in an hwloc topology");
            }
            text.remove_prefix(terminator_index == npos ? text.size()
                                                        : terminator_index + terminator.size());
        } else if (!text.empty()) {
            elements += '<';
            text.remove_prefix(1);
        }
    }
    return trim_whitespace(elements);
}

}  // namespace

std::string extract_topology_element(std::string_view document) {
    constexpr std::size_t max_name_length = 40;
    std::string text(document);
    std::erase(text, '\r');
    if (trim_whitespace(text).empty()) {
        throw InputError("the file is empty");
    }
    const auto element = strip_xml_declarations(text);
    const auto* export_hint = "export one with 'lstopo --whole-io node.xml'";
    if (element.empty()) {
        throw InputError("the file is truncated: it ends before <topology>");
    }
    if (!element.starts_with('<') || element.find('\0') != npos) {
        throw InputError(
            fmt::format("the file is not XML; expected an hwloc topology: {}", export_hint));
    }
    const auto root_name =
        element.substr(1, std::min(element.find_first_of(" \t\n/>") - 1, max_name_length));
    if (root_name != "topology") {
        throw InputError(fmt::format("the file is {}; expected an hwloc topology: {}",
                                     root_name == "system"
                                         ? "an NCCL or RCCL topology (<system>)"
                                         : fmt::format("a <{}> document", root_name),
                                     export_hint));
    }
    constexpr std::string_view closing_tag = "</topology>";
    const auto closing_tag_index = element.find(closing_tag);
    if (closing_tag_index == npos) {
        throw InputError("the file is truncated: </topology> is missing");
    }
    return element.substr(0, closing_tag_index + closing_tag.size()) + "\n";
}

int parse_xml_format_version(std::string_view element) {
    constexpr std::string_view attribute = "version=\"";
    const auto tag = element.substr(0, element.find('>'));
    const auto attribute_index = tag.find(attribute);
    const auto version =
        attribute_index == npos ? "" : tag.substr(attribute_index + attribute.size());
    return parse_number<int>(version.substr(0, version.find_first_of(".\""))).value_or(1);
}

}  // namespace linkmeter
