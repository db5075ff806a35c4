#include "examples/query/table.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

namespace query {
namespace {

using Row = std::vector<std::string>;

/// Calls `visit` on each row. It runs outside libcsv's callbacks, so it may throw.
void read_rows(const std::string& path, auto visit) {
  std::ifstream file(path);
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);

  std::vector<Row> rows(1);  // the last is unfinished
  const auto end_cell = [](void* text, std::size_t size, void* out) {
    static_cast<std::vector<Row>*>(out)->back().emplace_back(static_cast<char*>(text), size);
  };
  const auto end_row = [](int, void* out) { static_cast<std::vector<Row>*>(out)->emplace_back(); };

  std::int64_t number = 0;
  for (std::string line; std::getline(file, line);) {
    if (++number == 1 && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);  // byte order mark
    line += '\n';
    if (csv_parse(&parser, line.data(), line.size(), end_cell, end_row, &rows) != line.size()) {
      throw std::runtime_error(fmt::format("{}, line {}: a quote is misplaced", path, number));
    }
    std::for_each(rows.begin(), rows.end() - 1, visit);
    rows.erase(rows.begin(), rows.end() - 1);
  }
  if (!file.eof()) throw std::runtime_error(fmt::format("cannot read {}", path));
  if (csv_fini(&parser, end_cell, end_row, &rows) != 0) {
    throw std::runtime_error(fmt::format("{} ends inside quotes", path));
  }
}

std::size_t position_of(const Row& header, const std::string& column) {
  const auto found = std::ranges::find(header, column);
  if (found == header.end()) {
    throw std::runtime_error(
        fmt::format("no column \"{}\"; the file has {}", column, fmt::join(header, ", ")));
  }
  return found - header.begin();
}

double to_number(const std::string& cell, const std::string& column, std::int64_t row) {
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size()) {
    throw std::runtime_error(
        fmt::format("row {}: \"{}\" in the column \"{}\" is not a number", row, cell, column));
  }
  return value;
}

}  // namespace

Table read_table(const std::string& path, const std::vector<std::string>& columns,
                 const std::string& key) {
  std::map<std::string, std::vector<double>> groups;  // each row by row
  Row header;
  std::vector<std::size_t> positions;
  std::size_t key_position = 0;
  std::int64_t number = 0;
  read_rows(path, [&](const Row& row) {
    if (++number == 1) {
      header = row;
      for (const std::string& column : columns) positions.push_back(position_of(header, column));
      if (!key.empty()) key_position = position_of(header, key);
      return;
    }
    if (row.size() != header.size()) {
      throw std::runtime_error(fmt::format("row {} has {} cells, and the header has {}", number,
                                           row.size(), header.size()));
    }
    std::vector<double>& cells = groups[key.empty() ? "" : row[key_position]];
    for (const std::size_t at : positions) cells.push_back(to_number(row[at], header[at], number));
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
