#include "tests/fuzz/target.hpp"
#include "topology/xml_text.hpp"

namespace linkmeter {

void fuzz_input(std::string_view input) {
    const auto element = extract_topology_element(input);
    check_invariant(element.find("<!") == std::string::npos, "an XML declaration was not removed");
    check_invariant(element.starts_with("<topology") && element.ends_with("</topology>\n"),
                    "the text is not one topology element");
    parse_xml_format_version(element);
}

}  // namespace linkmeter
