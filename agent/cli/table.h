#pragma once

#include <string>
#include <vector>

namespace plimsoll::cli {

// Left-aligned columns, as kubectl prints them. Control characters in a cell are escaped.
class Table {
 public:
  using Row = std::vector<std::string>;

  void add(Row row);
  std::string text() const;

 private:
  std::vector<Row> rows_;
  std::vector<std::size_t> widths_;
};

}  // namespace plimsoll::cli
