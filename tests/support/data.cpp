#include "tests/support/data.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

namespace segfold::test {

std::vector<double> uniform(std::int64_t count, double low, double high, std::uint64_t seed) {
  // The standard fixes the engine's output, but not a distribution's.
  std::mt19937 engine(seed);
  std::vector<double> values(count);
  for (double& value : values) value = low + (high - low) * std::ldexp(engine(), -32);
  return values;
}

std::vector<std::int64_t> edge_positions(std::int64_t length) {
  if (length == 0) return {};
  std::set<std::int64_t> positions{0, length - 1};
  for (std::int64_t edge = 1; edge < length; edge *= 2) {
    const std::int64_t last_edge = (length - 1) / edge * edge;
    positions.insert({edge - 1, edge, last_edge - 1, last_edge});
  }
  return {positions.begin(), positions.end()};
}

std::map<std::string, std::vector<int>> distributions(int scale) {
  std::map<std::string, std::vector<int>> all = {
      {"one empty segment", {0}},
      {"one element", {1}},
      {"only empty segments", std::vector<int>(3 * scale)},
      {"around 2", whole_numbers<int>(scale, 0, 4)},
      {"around 16", whole_numbers<int>(scale / 8, 0, 32)},
      {"around 16, none empty", whole_numbers<int>(scale / 16, 8, 24)},
      {"around 300", whole_numbers<int>(scale / 100 + 3, 0, 600)},
      {"around 1000", whole_numbers<int>(scale / 1000 + 2, 500, 1500)},
      {"one giant", {2 * scale + 1}},
      {"giants side by side", {scale + 5, 0, scale + 1, scale, 3}},
      {"ends on the edges of tiles",
       {512, 0, 0, 511, 1, 1, 15, 16, 480, 0, 1024, 256, 255, 2, 1023, 0}}};
  for (const double unit : uniform(scale / 4, 0, 1, 2)) {
    all["Zipf"].push_back(static_cast<int>(1 / (unit + 2.0 / scale)));
    all["mostly empty"].push_back(unit < 0.9 ? 0 : static_cast<int>((unit - 0.9) * 800));
  }
  auto& mixed = all["a giant among tiny ones"] = whole_numbers<int>(scale / 2, 0, 3);
  mixed[mixed.size() / 3] = 2 * scale;
  auto& sparse = all["runs of empty segments"] = std::vector<int>(2 * scale);
  sparse[scale / 2] = sparse[scale / 2 + 1] = sparse[3 * scale / 2] = 2 * scale / 3;
  for (const std::int64_t edge : edge_positions(scale / 3))
    all["lengths on edges"].push_back(static_cast<int>(edge));
  return all;
}

std::map<std::string, std::vector<int>> key_sets(int count, int bins) {
  const auto scattered = whole_numbers<int>(count, 0, bins - 1);
  auto sorted = scattered;
  // Runs that return to earlier keys, between ranges of scattered ones.
  auto mixed = scattered;
  // The ends of a tile seldom hold its least and greatest.
  auto clustered = scattered;
  auto extreme = scattered;
  for (int i = 0; i < count; ++i) {
    sorted[i] = static_cast<int>(std::int64_t{i} * bins / count);
    if (i / std::min(count / 2 + 1, 70'000) % 2 == 0)
      mixed[i] = i / (i % 4096 < 2048 ? 50 : 5) % std::min(bins, 3);
    clustered[i] = bins / 2 + scattered[i] % std::min((bins + 1) / 2, 60);
    extreme[i] = scattered[i] % 2 * (bins - 1);
  }
  return {{"scattered", scattered},
          {"sorted", sorted},
          {"equal", std::vector(count, bins - 1)},
          {"mixed", mixed},
          {"clustered", clustered},
          {"first and last", extreme},
          {"few", {bins - 1, 0, bins - 1}},
          {"none", {}}};
}

Matrices crossed(const std::vector<std::int64_t>& rows, const std::vector<std::int64_t>& lengths) {
  Matrices all;
  for (const std::int64_t count : rows) {
    for (const std::int64_t length : lengths) all.push_back({count, length});
  }
  return all;
}

}  // namespace segfold::test
