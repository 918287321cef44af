#include "import/nvbandwidth/text_matrix.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace linkmeter::nvbandwidth {
namespace {

bool is_cell_value(std::string_view token) {
    return parse_cell_value(token).has_value();
}

bool is_index_label(std::string_view token) {
    return parse_number<unsigned short>(token).has_value();
}

/// Returns the longest sequence of numeric tokens in `line`, or the last such sequence on a tie.
/// Numbers in a log prefix or a trailing comment form shorter sequences.
TokenSpan find_numeric_tokens(TokenSpan line) {
    TokenSpan longest_sequence;
    for (auto sequence_start = line.begin(); sequence_start != line.end();) {
        const auto sequence_end = std::find_if_not(sequence_start, line.end(), is_cell_value);
        longest_sequence = sequence_end - sequence_start >= std::ssize(longest_sequence)
                               ? TokenSpan(sequence_start, sequence_end)
                               : longest_sequence;
        sequence_start = sequence_end == line.end() ? sequence_end : sequence_end + 1;
    }
    return longest_sequence;
}

}  // namespace

bool TextMatrix::try_consume_line(TokenSpan line) {
    const auto numeric_tokens = find_numeric_tokens(line);
    if (numeric_tokens.empty()) {
        return false;
    }
    const bool is_at_line_end = &numeric_tokens.back() == &line.back();
    if (std::ranges::all_of(numeric_tokens, is_index_label) && rows_.empty()) {
        return is_at_line_end && try_consume_header(numeric_tokens);
    }
    if (is_index_label(numeric_tokens.front())) {
        return try_consume_row(numeric_tokens);
    }
    // Values without a row label continue a wrapped row, provided that they fit in the row and that
    // the line has no other tokens. A number among other tokens is probably prose.
    if (rows_.empty() || rows_.rbegin()->second.size() + numeric_tokens.size() > column_count_ ||
        numeric_tokens.size() < line.size() ||
        std::ranges::any_of(numeric_tokens, is_index_label)) {
        return false;
    }
    for (const auto token : numeric_tokens) {
        rows_.rbegin()->second.push_back(*parse_cell_value(token));
    }
    return true;
}

bool TextMatrix::try_consume_header(TokenSpan numeric_tokens) {
    // The header continues at column `column_count_`. Earlier numbers belong to a log prefix.
    const auto first_column_label =
        std::ranges::find(numeric_tokens, std::to_string(column_count_));
    auto next_column = column_count_;
    if (first_column_label == numeric_tokens.end() ||
        !std::all_of(first_column_label, numeric_tokens.end(), [&](std::string_view token) {
            return token == std::to_string(next_column++);
        })) {
        return false;
    }
    column_count_ = next_column;
    return true;
}

bool TextMatrix::try_consume_row(TokenSpan numeric_tokens) {
    const auto first_value = std::ranges::find_if_not(numeric_tokens, is_index_label);
    const int row_label = *parse_number<int>(first_value[-1]);
    if (first_value == numeric_tokens.end() ||
        (!rows_.empty() && row_label <= rows_.rbegin()->first)) {
        return false;
    }
    // nvbandwidth prints values with decimals, so an integer after the first value is a truncated
    // value and ends the row.
    std::transform(first_value, std::find_if(first_value, numeric_tokens.end(), is_index_label),
                   std::back_inserter(rows_[row_label]),
                   [](std::string_view token) { return *parse_cell_value(token); });
    return true;
}

std::size_t TextMatrix::get_column_count() const {
    std::size_t max_row_length = 0;
    for (const auto& [row_label, row_values] : rows_) {
        max_row_length = std::max(max_row_length, row_values.size());
    }
    return has_header() ? column_count_ : max_row_length;
}

ValueMatrix TextMatrix::get_complete_rows() const {
    auto rows = rows_;
    std::erase_if(rows, [column_count = get_column_count()](const auto& row) {
        return row.second.size() != column_count;
    });
    return rows;
}

std::vector<int> TextMatrix::get_incomplete_row_labels() const {
    std::vector<int> labels;
    const auto column_count = get_column_count();
    for (const auto& [row_label, row_values] : rows_) {
        if (row_values.size() != column_count) {
            labels.push_back(row_label);
        }
    }
    return labels;
}

}  // namespace linkmeter::nvbandwidth
