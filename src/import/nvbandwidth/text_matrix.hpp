#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "import/nvbandwidth/parsed_output.hpp"

namespace linkmeter::nvbandwidth {

using TokenSpan = std::span<const std::string_view>;

/// Parses a matrix line by line. Row and column labels are integers, whereas values have decimals,
/// so the parser does not depend on column alignment. Lines may be wrapped or contain other text.
class TextMatrix {
public:
    /// Returns false if the line does not belong to the matrix.
    bool try_consume_line(TokenSpan line);

    [[nodiscard]] bool has_header() const { return column_count_ > 0; }
    [[nodiscard]] bool has_rows() const { return !rows_.empty(); }
    /// Excludes rows with too few or too many values, which cannot be assigned to columns.
    [[nodiscard]] ValueMatrix get_complete_rows() const;
    [[nodiscard]] std::vector<int> get_incomplete_row_labels() const;

private:
    bool try_consume_header(TokenSpan numeric_tokens);
    bool try_consume_row(TokenSpan numeric_tokens);
    [[nodiscard]] std::size_t get_column_count() const;

    std::size_t column_count_ = 0;
    ValueMatrix rows_;
};

}  // namespace linkmeter::nvbandwidth
