#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linkmeter {

/// Escapes one RFC 4180 field. Text that a spreadsheet would evaluate as a formula is prefixed with
/// an apostrophe; numbers are not. Control characters become '?', so each record is one line.
std::string escape_csv_field(std::string_view text);
/// Joins the escaped fields and appends a newline.
std::string format_csv_line(const std::vector<std::string>& fields);

}  // namespace linkmeter
