#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace query {

/// Numeric columns, with the rows of each group together.
struct Table {
  std::vector<std::vector<double>> columns;
  std::vector<std::string> groups;    // sorted
  std::vector<std::int64_t> offsets;  // of each group's first row, and of the end
};

/// Reads `columns` of a CSV file that starts with a header, and skips its empty rows. If `key` is
/// empty, every row is in one group.
Table read_table(const std::string& path, char separator, const std::vector<std::string>& columns,
                 const std::string& key);

}  // namespace query
