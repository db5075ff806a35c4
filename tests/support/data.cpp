#include "tests/support/data.hpp"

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

}  // namespace segfold::test
