#include "agent/cli/table.h"

#include <algorithm>

#include "agent/model/text.h"

namespace plimsoll::cli {

void Table::add(Row row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (std::size_t column = 0; column < row.size(); ++column) {
    row[column] = printable(row[column]);
    widths_[column] = std::max(widths_[column], row[column].size());
  }
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  constexpr std::size_t kGap = 3;
  std::string text;
  for (const Row& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column)
      text.append(row[column]).append(widths_[column] + kGap - row[column].size(), ' ');
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace plimsoll::cli
