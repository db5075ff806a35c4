// Seeded test data.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

namespace segfold::test {

/// Uniform in [low, high), and the same for a seed on every platform.
std::vector<double> uniform(std::int64_t count, double low, double high, std::uint64_t seed);

/// Whole numbers from `low` to `high`, both included. Float sums of small ones are exact.
template <class T>
std::vector<T> whole_numbers(std::int64_t count, int low, int high, std::uint64_t seed = 1) {
  std::vector<T> values;
  for (const double value : uniform(count, 0, 1.0 + high - low, seed)) {
    values.push_back(static_cast<T>(low + static_cast<std::int64_t>(value)));
  }
  return values;
}

template <class T>
std::vector<T> real_numbers(std::int64_t count, double low, double high, std::uint64_t seed = 1) {
  std::vector<T> values;
  for (const double value : uniform(count, low, high, seed))
    values.push_back(static_cast<T>(value));
  return values;
}

/// The first and last position in a segment, and those on both sides of each power of two, where
/// vectors, lanes, warps, blocks and tiles end. They rise, and none repeats.
std::vector<std::int64_t> edge_positions(std::int64_t length);

/// Segment lengths, by the name of their distribution. Most add up to between half and three times
/// `scale`.
std::map<std::string, std::vector<int>> distributions(int scale);

/// The running sums, from `first`.
template <class Offset = int>
std::vector<Offset> offsets_of(const std::vector<int>& lengths, Offset first = 0) {
  std::vector<Offset> offsets{first};
  for (const int length : lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

/// Keys below `bins`, by the name of their order. There are `count` of them, or very few.
std::map<std::string, std::vector<int>> key_sets(int count, int bins);

struct Matrix {
  std::int64_t rows = 0;
  std::int64_t length = 0;
  /// Elements from an aligned address to the first.
  int skip = 0;
  /// Elements between one row and the next.
  int gap = 0;
};

using Matrices = std::vector<Matrix>;

/// Each number of rows with each length.
Matrices crossed(const std::vector<std::int64_t>& rows, const std::vector<std::int64_t>& lengths);

}  // namespace segfold::test
