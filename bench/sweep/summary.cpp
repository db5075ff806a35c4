#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "bench/suite/suite.hpp"
#include "bench/sweep/report.hpp"

namespace segfold::bench {
namespace {

/// What the project promises of a case.
struct Targets {
  double speedup;
  double share;
  double selector_loss;
  double yardsticks = INFINITY;
};

Targets targets_of(const CaseResult& item, bool on_gpu) {
  // Only in the scan, filter and order families, where every other name has the element type.
  const bool ragged_series = item.name.find("/f32/") == std::string::npos;
  if (item.family == "forms") return {on_gpu ? 0.97 : 0.95, 0, INFINITY, 2};
  if (item.family == "groups") return {on_gpu ? 0.97 : 2, 0, INFINITY};
  if (item.family == "order") {
    const bool is_vocabulary = item.name.find("/50/") != std::string::npos;
    return {on_gpu          ? 0.97
            : ragged_series ? 1.5
                            : 0.95,
            0, INFINITY, is_vocabulary && !on_gpu ? 1.5 : INFINITY};
  }
  if (on_gpu) {
    const double share = item.op == "filter"       ? 0.70
                         : item.family == "scan"   ? (ragged_series ? 0.70 : 0.80)
                         : item.family == "ragged" ? 0.80
                                                   : 0.90;
    return {0.97, share, 1.05};
  }
  Targets targets = {item.op == "ema" ? 2 : 0.95, 0.70, 1.10};
  if (item.op == "running-sum") targets.yardsticks = 1.2;
  if (item.family == "filter")
    targets.yardsticks = item.op == "filter" && ragged_series ? 1.5 : 1.1;
  return targets;
}

using Ratio = std::function<std::optional<double>(const CaseResult&)>;

std::optional<double> over_peers(const CaseResult& c) {
  return speedup(c.segfold(), c.fastest(role::peer));
}
std::optional<double> ceiling_share(const CaseResult& c) {
  return speedup(c.segfold(), c.find("ceiling"));
}
std::optional<double> selector_loss(const CaseResult& c) {
  return speedup(c.fastest(role::forced), c.segfold());
}

const Measurement* yardstick(const CaseResult& c) {
  for (const std::string_view name : {"copy", "unmasked", "regular", "sum"}) {
    if (const Measurement* found = c.find(name)) return found;
  }
  return nullptr;
}
std::optional<double> yardsticks(const CaseResult& c) { return speedup(yardstick(c), c.segfold()); }

struct Score {
  std::optional<double> mean;  // geometric, with every family counting equally
  std::optional<double> least;
  std::optional<double> most;
};

Score score(const std::vector<CaseResult>& cases, const Ratio& ratio) {
  Score result;
  std::map<std::string, std::pair<double, int>> logs;
  for (const CaseResult& item : cases) {
    const auto value = ratio(item);
    if (!value) continue;
    logs[item.family].first += std::log(*value);
    ++logs[item.family].second;
    result.least = std::min(result.least.value_or(*value), *value);
    result.most = std::max(result.most.value_or(*value), *value);
  }
  double sum = 0;
  for (const auto& [family, log] : logs) sum += log.first / log.second;
  if (!logs.empty()) result.mean = std::exp(sum / logs.size());
  return result;
}

std::string times(std::optional<double> ratio) {
  return ratio ? fmt::format("{:.2f}x", *ratio) : "-";
}
std::string percent(std::optional<double> ratio) {
  return ratio ? fmt::format("{:.0f}%", *ratio * 100) : "-";
}

using Lines = std::vector<std::vector<std::string>>;

/// The first line is the heading. Columns line up, for a terminal's sake.
std::string markdown(Lines lines) {
  lines.insert(lines.begin() + 1, std::vector<std::string>(lines[0].size(), "---"));
  std::vector<std::size_t> widths(lines[0].size());
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i)
      text += fmt::format("| {:<{}} ", line[i], widths[i]);
    text += "|\n";
  }
  return text + "\n";
}

using Groups = std::vector<std::pair<std::string, std::vector<CaseResult>>>;

/// Each family, and then all. With `by_operator`, each operator of the regular family too.
Groups groups_of(const std::vector<CaseResult>& cases, bool by_operator) {
  Groups groups;
  const auto add = [&](const std::string& name, const std::string& prefix) {
    std::vector<CaseResult> members = cases;
    std::erase_if(members, [&](const CaseResult& item) { return !item.name.starts_with(prefix); });
    if (!members.empty()) groups.emplace_back(name, std::move(members));
  };
  for (const std::string_view family : family_names) {
    add(std::string(family), std::string(family) + "/");
    if (!by_operator || family != "regular") continue;
    for (const std::string_view op : operator_names) {
      add(fmt::format("regular, {}", op), fmt::format("regular/{}/", op));
    }
  }
  add("**all**", "");
  return groups;
}

std::string family_table(const std::vector<CaseResult>& cases) {
  Lines lines = {{"Family", "Cases", "Mean speedup", "Worst", "Run-time interface",
                  "First use of segments", "Worst share of ceiling",
                  "Selector / best forced, worst"}};
  for (const auto& [name, members] : groups_of(cases, false)) {
    const auto mean_of = [&members = members](std::string_view contender) {
      return times(score(members, [=](const CaseResult& c) {
                     return speedup(c.find(contender), c.fastest(role::peer));
                   }).mean);
    };
    const Score lead = score(members, over_peers);
    lines.push_back({name, std::to_string(members.size()), times(lead.mean), times(lead.least),
                     mean_of("runtime"), mean_of("first-use"),
                     percent(score(members, ceiling_share).least),
                     times(score(members, selector_loss).most)});
  }
  return markdown(lines);
}

std::string rival_table(const std::vector<CaseResult>& cases) {
  Lines lines = {{"Mean (worst) speedup over"}};
  for (const CaseResult& item : cases) {
    for (const Measurement& m : item.measurements) {
      const bool listed = std::count(lines[0].begin(), lines[0].end(), m.contender) > 0;
      if (!listed && (m.role == role::peer || m.contender == "published"))
        lines[0].push_back(m.contender);
    }
  }
  if (lines[0].size() == 1) return {};
  std::sort(lines[0].begin() + 1, lines[0].end());
  for (const auto& [name, members] : groups_of(cases, true)) {
    lines.push_back({name});
    for (std::size_t i = 1; i < lines[0].size(); ++i) {
      const Score lead = score(
          members, [&](const CaseResult& c) { return speedup(c.segfold(), c.find(lines[0][i])); });
      lines.back().push_back(lead.mean ? times(lead.mean) + " (" + times(lead.least) + ")" : "-");
    }
  }
  return markdown(lines);
}

std::string yardstick_table(const std::vector<CaseResult>& cases) {
  Lines lines = {{"Case", "Milliseconds", "Time / yardstick", "Speedup"}};
  for (const CaseResult& item : cases) {
    if (!yardsticks(item)) continue;
    lines.push_back({item.name, fmt::format("{:.3g}", item.segfold()->seconds * 1e3),
                     times(yardsticks(item)) + " " + yardstick(item)->contender,
                     times(over_peers(item))});
  }
  return lines.size() > 1 ? markdown(lines) : "";
}

std::string misses(const std::vector<CaseResult>& cases, bool on_gpu, bool details) {
  Lines lines = {
      {"Case", "Speedup", "Share of ceiling", "Selector / best forced", "Time / yardstick"}};
  for (const CaseResult& item : cases) {
    const Targets targets = targets_of(item, on_gpu);
    std::vector<std::string> line = {item.name, "", "", "", ""};
    if (over_peers(item).value_or(targets.speedup) < targets.speedup) {
      line[1] = times(over_peers(item)) + " " + item.fastest(role::peer)->contender;
    }
    if (ceiling_share(item).value_or(1) < targets.share) line[2] = percent(ceiling_share(item));
    if (selector_loss(item).value_or(1) > targets.selector_loss) {
      line[3] = times(selector_loss(item)) + " " + item.fastest(role::forced)->contender;
    }
    if (yardsticks(item).value_or(1) > targets.yardsticks) line[4] = times(yardsticks(item));
    if (!(line[1] + line[2] + line[3] + line[4]).empty()) lines.push_back(line);
  }
  const std::string count =
      fmt::format("{} of {} cases miss a target.\n\n", lines.size() - 1, cases.size());
  return details && lines.size() > 1 ? count + markdown(lines) : count;
}

/// Segfold's own faults by case, and the peers' by count.
std::string faults(const std::vector<CaseResult>& cases) {
  std::string text;
  std::map<std::string, int> left_out;
  for (const CaseResult& item : cases) {
    if (item.faulty()) text += fmt::format("- **segfold is wrong or fails on {}**\n", item.name);
    for (const Measurement& m : item.measurements) {
      if (m.role == role::peer && !m.ok()) ++left_out[m.contender + " " + m.status];
    }
  }
  std::string peers;
  for (const auto& [what, count] : left_out)
    peers += fmt::format("{}{} in {}", peers.empty() ? "" : ", ", what, count);
  return peers.empty() ? text : text + "- Left out of the ratios: " + peers + " cases.\n";
}

}  // namespace

std::string summary(const Results& results, bool details) {
  const auto& metadata = results.metadata;
  const bool on_gpu =
      std::count(metadata.begin(), metadata.end(), Metadata::value_type("device", "cuda")) > 0;
  return family_table(results.cases) + rival_table(results.cases) + yardstick_table(results.cases) +
         misses(results.cases, on_gpu, details) + faults(results.cases);
}

}  // namespace segfold::bench
