#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "bench/sweep/report.hpp"

namespace segfold::bench {
namespace {

std::string time_text(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.2f}us", seconds * 1e6)
                        : fmt::format("{:.1f}ms", seconds * 1e3);
}

std::string cell(const CaseResult& result, const std::string& contender) {
  for (const Measurement& m : result.measurements) {
    if (m.contender != contender) continue;
    if (m.ok()) return time_text(m.seconds);
    if (m.status == "wrong" || m.status == "failed" || m.status == "too-slow") return m.status;
  }
  return "-";
}

}  // namespace

void Table::print(const CaseResult& result, std::size_t number, std::size_t total) {
  constexpr std::string_view lead = "{:>7} {:<46} {:<14.14} {:>6} {:>7} {:>7}";
  if (family_ != result.family) contenders_.clear();
  family_ = result.family;
  const std::size_t known = contenders_.size();
  for (const Measurement& m : result.measurements) {
    const bool shown = std::count(contenders_.begin(), contenders_.end(), m.contender) > 0;
    if (!shown && m.contender != "ceiling") contenders_.push_back(m.contender);
  }
  if (contenders_.size() != known) {
    fmt::print("\n");
    fmt::print(lead, "", "case", "strategy", "GB/s", "ceiling", "speedup");
    for (const std::string& name : contenders_)
      fmt::print(" {:>9}", name.substr(0, name.find("-segment")));
    fmt::print("\n");
  }

  const Measurement* ours = result.segfold();
  const auto share = speedup(ours, result.find("ceiling"));
  const auto lead_over_peers = speedup(ours, result.fastest(role::peer));
  fmt::print(lead, fmt::format("{}/{}", number, total), result.name, ours ? ours->detail : "-",
             ours ? fmt::format("{:.1f}", result.bytes / ours->seconds / 1e9) : "-",
             share ? fmt::format("{:.0f}%", *share * 100) : "-",
             lead_over_peers ? fmt::format("{:.2f}x", *lead_over_peers) : "-");
  for (const std::string& name : contenders_) fmt::print(" {:>9}", cell(result, name));
  fmt::print("\n");
  for (const Measurement& m : result.measurements) {
    if (m.status == "wrong" || m.status == "failed") {
      fmt::print("{:7} {} {}: {:.400}\n", "", m.contender, m.status, m.detail);
    }
  }
  std::fflush(stdout);
}

}  // namespace segfold::bench
