#include "bench/sweep/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "segfold/error.hpp"

namespace segfold::bench {
namespace {

// Only the last column is free text, and only it is quoted.
constexpr std::string_view columns =
    "case,family,operator,size,segments,length,bytes,contender,role,status,seconds,samples,"
    "gb_per_s,ceiling_share,speedup,detail";
constexpr int plain_columns = 15;

std::string one_line(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return text;
}

std::string ratio_text(std::optional<double> ratio) {
  return ratio ? fmt::format("{:.3f}", *ratio) : "";
}

/// Throws `std::logic_error` if the line is not a row.
void read_row(const std::string& line, std::vector<CaseResult>& cases) {
  std::istringstream in(line);
  std::vector<std::string> field(plain_columns);
  for (std::string& text : field) std::getline(in, text, ',');
  std::string quoted;
  std::getline(in, quoted);
  if (quoted.size() < 2 || quoted.back() != '"') throw std::invalid_argument(line);
  std::string detail;
  for (std::size_t i = 1; i + 1 < quoted.size(); i += quoted[i] == '"' ? 2 : 1) detail += quoted[i];

  if (cases.empty() || cases.back().name != field[0]) {
    cases.push_back({field[0], field[1], field[2], std::stoi(field[3]), std::stoll(field[4]),
                     std::stoll(field[5]), std::stoll(field[6])});
  }
  cases.back().measurements.push_back(
      {field[7], field[8], field[9], std::stod(field[10]), std::stoi(field[11]), detail});
}

}  // namespace

const Measurement* CaseResult::find(std::string_view contender) const {
  for (const Measurement& measurement : measurements) {
    if (measurement.ok() && measurement.contender == contender) return &measurement;
  }
  return nullptr;
}

const Measurement* CaseResult::fastest(std::string_view of_role) const {
  const Measurement* best = nullptr;
  for (const Measurement& measurement : measurements) {
    if (!measurement.ok() || measurement.role != of_role) continue;
    if (best == nullptr || measurement.seconds < best->seconds) best = &measurement;
  }
  return best;
}

const Measurement* CaseResult::segfold() const {
  const Measurement* typed = find("typed");
  return typed != nullptr ? typed : find("runtime");
}

bool CaseResult::faulty() const {
  return std::any_of(measurements.begin(), measurements.end(), [](const Measurement& m) {
    return m.role != role::peer && (m.status == "wrong" || m.status == "failed");
  });
}

std::optional<double> speedup(const Measurement* measurement, const Measurement* other) {
  if (measurement == nullptr || other == nullptr) return {};
  return other->seconds / measurement->seconds;
}

void write_metadata(std::ostream& out, const Metadata& metadata) {
  for (const auto& [key, value] : metadata) out << "# " << key << ": " << one_line(value) << '\n';
}

void write_columns(std::ostream& out) { out << columns << '\n'; }

void write_case(std::ostream& out, const CaseResult& result) {
  std::ostringstream rows;  // one write, so that a run that is killed leaves whole cases
  for (const Measurement& m : result.measurements) {
    const Measurement* timed = m.ok() ? &m : nullptr;
    rows << fmt::format("{},{},{},{},{},{},{},{},{},{},{:.4e},{},{},{},{},", result.name,
                        result.family, result.op, result.size, result.segments, result.length,
                        result.bytes, m.contender, m.role, m.status, m.seconds, m.samples,
                        m.ok() ? ratio_text(result.bytes / m.seconds / 1e9) : "",
                        ratio_text(speedup(timed, result.find("ceiling"))),
                        ratio_text(speedup(timed, result.fastest(role::peer))))
         << std::quoted(one_line(m.detail), '"', '"') << '\n';
  }
  out << rows.str() << std::flush;
}

Results read_results(const std::filesystem::path& path) {
  std::ifstream in(path);
  if (!in) throw Error(fmt::format("cannot read {}", path.string()));
  Results results;
  std::string line;
  for (int number = 1; std::getline(in, line); ++number) {
    const std::size_t colon = line.find(": ");
    try {
      if (line.starts_with("# ") && colon != std::string::npos) {
        results.metadata.emplace_back(line.substr(2, colon - 2), line.substr(colon + 2));
      } else if (line != columns) {
        read_row(line, results.cases);
      }
    } catch (const std::logic_error&) {
      throw Error(
          fmt::format("line {} of {} is not a result of segfold-sweep", number, path.string()));
    }
  }
  return results;
}

}  // namespace segfold::bench
