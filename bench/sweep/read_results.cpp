// Reads a results file, also after a spreadsheet, an editor or `sort` has saved it.
#include <cmath>
#include <map>

#include "bench/csv.hpp"
#include "bench/sweep/results.hpp"
#include "segfold/error.hpp"

namespace segfold::bench {
namespace {

/// The commas of a "# key: value" line cut it into cells, and a spreadsheet adds empty ones.
void read_note(csv::Row row, Metadata& metadata) {
  std::erase(row, "");
  const std::string line = fmt::format("{}", fmt::join(row, ", "));
  if (const std::size_t colon = line.find(": "); colon != std::string::npos) {
    metadata.emplace_back(line.substr(2, colon - 2), line.substr(colon + 2));
  }
}

bool is_header(const csv::Row& row) {
  return std::ranges::any_of(
      row, [](const std::string& cell) { return boost::iequals(cell, "contender"); });
}

class CaseReader {
 public:
  explicit CaseReader(const csv::Row& header) : header_(header) {}

  void add(const csv::Row& row, std::int64_t line) {
    const csv::Record record(header_, row, line);
    const auto text = [&](const char* column) { return record.text(at(column)); };
    const auto whole = [&](const char* column) { return record.number<std::int64_t>(at(column)); };
    const auto one_of = [&](const char* column, const auto& names) {
      if (std::ranges::count(names, text(column)) == 0)
        record.refuse(at(column), fmt::format("one of {}", fmt::join(names, ", ")));
      return text(column);
    };

    const Measurement measurement{text("contender"),
                                  one_of("role", role::all),
                                  one_of("status", statuses),
                                  record.number<double>(at("seconds")),
                                  record.number<int>(at("samples")),
                                  text("detail")};
    if (measurement.ok() && !(measurement.seconds > 0 && std::isfinite(measurement.seconds))) {
      record.refuse(at("seconds"), "a time above zero");
    }
    const CaseResult blank{
        text("case"),      text("family"),  text("operator"), record.number<int>(at("size")),
        whole("segments"), whole("length"), whole("bytes")};
    auto& measurements = cases_.try_emplace(blank.name, blank).first->second.measurements;
    const auto place =
        std::ranges::lower_bound(measurements, measurement.contender, {}, &Measurement::contender);
    if (place != measurements.end() && place->contender == measurement.contender) {
      throw Error(
          fmt::format("line {} is a second row for {} on {}", line, place->contender, blank.name));
    }
    measurements.insert(place, measurement);
  }

  const std::map<std::string, CaseResult>& cases() const { return cases_; }

 private:
  std::size_t at(const std::string& column) const { return csv::position_of(header_, column); }

  const csv::Row& header_;
  std::map<std::string, CaseResult> cases_;
};

}  // namespace

Results read_results(const std::filesystem::path& path) {
  Results results;
  std::map<std::int64_t, std::vector<csv::Row>> rows_by_line;
  csv::read_rows(path, ',', [&](const csv::Row& row, std::int64_t line) {
    if (row.front().starts_with("# ")) {
      read_note(row, results.metadata);
    } else if (results.header.empty() && is_header(row)) {
      results.header = row;
    } else if (row != results.header) {
      rows_by_line[line].push_back(row);
    }
  });
  if (results.header.empty()) {
    throw Error(fmt::format("{} has no results: it lacks the header {}", path.string(),
                            fmt::join(columns, ",")));
  }

  CaseReader reader(results.header);
  for (const auto& [line, rows] : rows_by_line) {
    for (const csv::Row& row : rows) reader.add(row, line);
  }
  for (const auto& [name, result] : reader.cases()) results.cases.push_back(result);
  return results;
}

}  // namespace segfold::bench
