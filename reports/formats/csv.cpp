#include "reports/formats/csv.hpp"

#include <cmath>

#include "util/text.hpp"

namespace linkmeter {

std::string escape_csv_field(std::string_view text) {
    auto field = sanitize_text(text);
    const auto number = parse_number<double>(field);
    if (trim_whitespace(field).find_first_of("=+-@") == 0 && !(number && std::isfinite(*number))) {
        field.insert(0, "'");
    }
    // In locales with a decimal comma, spreadsheets split fields at semicolons.
    if (field.find_first_of(",;\"") == std::string::npos) {
        return field;
    }
    std::string quoted_field = "\"";
    for (const char character : field) {
        quoted_field.append(character == '"' ? 2 : 1, character);
    }
    return quoted_field + '"';
}

std::string format_csv_line(const std::vector<std::string>& fields) {
    std::string line;
    for (const auto& field : fields) {
        line += (&field == fields.data() ? "" : ",") + escape_csv_field(field);
    }
    return line + '\n';
}

}  // namespace linkmeter
