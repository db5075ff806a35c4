#include "examples/query/table.hpp"

#include <map>

#include "bench/csv.hpp"

namespace query {

namespace csv = segfold::csv;

Table read_table(const std::string& path, char separator, const std::vector<std::string>& columns,
                 const std::string& key) {
  std::map<std::string, std::vector<double>> groups;  // each row by row
  csv::Row header;
  std::vector<std::size_t> positions;
  std::size_t key_position = 0;
  csv::read_rows(path, separator, [&](const csv::Row& row, std::int64_t line) {
    if (header.empty()) {
      header = row;
      for (const std::string& name : columns) positions.push_back(csv::position_of(header, name));
      if (!key.empty()) key_position = csv::position_of(header, key);
      return;
    }
    const csv::Record record(header, row, line);
    std::vector<double>& cells = groups[key.empty() ? "" : record.text(key_position)];
    for (const std::size_t position : positions) cells.push_back(record.number<double>(position));
  });
  if (header.empty()) throw std::runtime_error(fmt::format("{} has no header row", path));

  Table table = {std::vector<std::vector<double>>(columns.size()), {}, {0}};
  for (const auto& [name, cells] : groups) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      table.columns[i % columns.size()].push_back(cells[i]);
    }
    table.groups.push_back(name);
    table.offsets.push_back(std::ssize(table.columns.front()));
  }
  return table;
}

}  // namespace query
