// Devices, segment lengths and monoids for the tests of the ragged and keyed CUDA kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "tests/cuda/gpu.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/reference.hpp"

namespace segfold::test {

struct Distribution {
  std::string name;
  std::vector<int> lengths;

  int total() const { return std::reduce(lengths.begin(), lengths.end()); }

  template <class Offset = int>
  std::vector<Offset> offsets(Offset first = 0) const {
    std::vector<Offset> offsets{first};
    for (const int length : lengths) offsets.push_back(offsets.back() + length);
    return offsets;
  }
};

/// Each has about `size` elements, or none.
inline std::vector<Distribution> distributions(int size) {
  std::vector<int> zipf;
  for (int rank = 1; rank < size / 8; ++rank)
    zipf.push_back(size / 8 / (rank * 37 % (size / 8) + 1));
  std::vector<int> giant = whole_numbers<int>(size / 8, 0, 3);
  giant[giant.size() / 3] = size;
  std::vector<int> sparse = whole_numbers<int>(size / 2, -180, 20);
  for (int& length : sparse) length = std::max(length, 0);
  std::vector<int> empty_runs(size);
  empty_runs[size / 3] = empty_runs[size / 3 + 1] = empty_runs[2 * size / 3] = size / 3;
  return {
      {"around 2", whole_numbers<int>(size / 2, 0, 4)},
      {"around 16", whole_numbers<int>(size / 16, 8, 24)},
      {"around 1000", whole_numbers<int>(size / 1000 + 2, 500, 1500)},
      {"Zipf", zipf},
      {"one giant", giant},
      {"90% empty", sparse},
      {"runs of empty segments", empty_runs},
      {"on the edges of tiles", {512, 0, 0, 511, 1, 1, 15, 16, 480, 0, 1024, 256, 255, 2, 1023, 0}},
      {"one segment", {size}},
      {"one element", {1}},
      {"no elements", {0, 0, 0}}};
}

/// Reads its operands as digits, so any change of their order changes the result.
inline auto in_order() {
  return monoid(tuple(0U, 1U), [](auto left, auto right) {
    auto [left_value, left_scale] = left;
    auto [right_value, right_scale] = right;
    return tuple(left_value * right_scale + right_value, left_scale * right_scale);
  });
}

/// The operands of `in_order`. An odd base forgets no digit.
inline auto digits(const auto& values) { return tuple(values, values * 0U + 31U); }

inline auto maximum_segment_sum(const auto& values, const auto& segments) {
  const auto join = monoid(tuple(0, 0, 0, 0), [](auto left, auto right) {
    auto [left_best, left_prefix, left_suffix, left_total] = left;
    auto [right_best, right_prefix, right_suffix, right_total] = right;
    return tuple(maximum(maximum(left_best, right_best), left_suffix + right_prefix),
                 maximum(left_prefix, left_total + right_prefix),
                 maximum(right_suffix, left_suffix + right_total), left_total + right_total);
  });
  const auto positive = maximum(values, 0);
  return get<0>(segmented_reduce(tuple(positive, positive, positive, values), segments, join));
}

/// The last kernel of a plan's first stage, without its prefix.
inline std::string last_kernel(const Plan& plan) {
  return plan.stages.front().kernels.back().name.substr(std::string("segfold_").size());
}

}  // namespace segfold::test
