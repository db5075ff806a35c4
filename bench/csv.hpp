// CSV through libcsv, for the sweep and the query example.
#pragma once

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace segfold::csv {

using Row = std::vector<std::string>;

/// Calls `visit(row, line)` for each row that has a cell with something in it. It runs outside
/// libcsv's callbacks, so it may throw.
void read_rows(const std::string& path, char separator, auto visit) {
  std::ifstream file(path);
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(&parser, separator);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);

  std::vector<Row> rows(1);  // the last is unfinished
  const auto end_cell = [](void* text, std::size_t size, void* out) {
    static_cast<std::vector<Row>*>(out)->back().emplace_back(static_cast<char*>(text), size);
  };
  const auto end_row = [](int, void* out) { static_cast<std::vector<Row>*>(out)->emplace_back(); };

  std::int64_t number = 0;
  for (std::string line; std::getline(file, line);) {
    if (++number == 1 && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);  // byte order mark
    if (line.find('\0') != std::string::npos) {
      throw std::runtime_error(fmt::format("{} is not UTF-8 text: save it as that", path));
    }
    line += '\n';
    if (csv_parse(&parser, line.data(), line.size(), end_cell, end_row, &rows) != line.size()) {
      throw std::runtime_error(
          fmt::format("{}, line {}: a quote is misplaced, or the separator is not {:?}", path,
                      number, separator));
    }
    std::for_each(rows.begin(), rows.end() - 1, [&](const Row& row) {
      if (!std::ranges::all_of(row, &std::string::empty)) visit(row, number);
    });
    rows.erase(rows.begin(), rows.end() - 1);
  }
  if (!file.eof()) throw std::runtime_error(fmt::format("cannot read {}", path));
  if (csv_fini(&parser, end_cell, end_row, &rows) != 0) {
    throw std::runtime_error(fmt::format("{} ends inside quotes", path));
  }
}

inline bool equal_but_for_case(const std::string& a, const std::string& b) {
  static const std::locale unicode("C.UTF-8");
  using boost::locale::conv::utf_to_utf;
  return boost::iequals(utf_to_utf<wchar_t>(a), utf_to_utf<wchar_t>(b), unicode);
}

/// The column with this name, or else with this name in another letter case.
inline std::size_t position_of(const Row& header, const std::string& column) {
  const bool exact = std::ranges::count(header, column) > 0;
  const auto matches = [&](const std::string& name) {
    return exact ? name == column : equal_but_for_case(name, column);
  };
  if (const auto count = std::ranges::count_if(header, matches); count != 1) {
    throw std::runtime_error(
        fmt::format("{} column \"{}\"; the header has {}{}", count == 0 ? "no" : "more than one",
                    column, fmt::join(header, ", "),
                    header.size() == 1 ? " in one cell: is the separator right?" : ""));
  }
  return std::ranges::find_if(header, matches) - header.begin();
}

/// A row below a header.
class Record {
 public:
  Record(const Row& header, const Row& row, std::int64_t line)
      : header_(header), row_(row), line_(line) {
    if (row.size() == header.size()) return;
    throw std::runtime_error(fmt::format("line {} has {} cells, and the header has {}", line,
                                         row.size(), header.size()));
  }

  const std::string& text(std::size_t position) const { return row_[position]; }

  template <class Number>
  Number number(std::size_t position) const {
    const std::string& cell = row_[position];
    Number value = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error != std::errc() || end != cell.data() + cell.size()) {
      refuse(position, std::is_integral_v<Number> ? "a whole number" : "a number");
    }
    return value;
  }

  [[noreturn]] void refuse(std::size_t position, const std::string& expected) const {
    throw std::runtime_error(fmt::format(R"(line {}: "{}" in the column "{}" is not {})", line_,
                                         row_[position], header_[position], expected));
  }

 private:
  const Row& header_;
  const Row& row_;
  std::int64_t line_;
};

}  // namespace segfold::csv
