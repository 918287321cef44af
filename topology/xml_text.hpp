#pragma once

#include <string>
#include <string_view>

namespace linkmeter {

/// Returns only the <topology> element, with Unix line endings, as hwloc's built-in parser
/// requires. The DOCTYPE is removed, so no parser can load an external entity. Throws InputError if
/// `document` is not a complete hwloc document.
std::string extract_topology_element(std::string_view document);

/// Returns the major version of the XML format, or 1 if the element has no version attribute.
int parse_xml_format_version(std::string_view element);

}  // namespace linkmeter
