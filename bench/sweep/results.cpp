#include "bench/sweep/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace segfold::bench {
namespace {

std::string one_line(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return text;
}

std::string quoted_cell(const std::string& text) {
  return (std::ostringstream() << std::quoted(one_line(text), '"', '"')).str();
}

std::string ratio_text(std::optional<double> ratio) {
  return ratio ? fmt::format("{:.3f}", *ratio) : "";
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
  for (const auto& [key, value] : metadata) {
    const std::string line = fmt::format("# {}: {}", key, value);
    out << (line.find('"') == std::string::npos ? one_line(line) : quoted_cell(line)) << '\n';
  }
}

void write_columns(std::ostream& out) { out << fmt::format("{}\n", fmt::join(columns, ",")); }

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
         << quoted_cell(m.detail) << '\n';
  }
  out << rows.str() << std::flush;
}

}  // namespace segfold::bench
