#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "segfold/segfold.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/reference.hpp"

namespace sf = segfold;

namespace segfold::test {

inline constexpr long double inf = std::numeric_limits<long double>::infinity();
inline constexpr long double no_number = std::numeric_limits<long double>::quiet_NaN();

/// Tells -0 from +0, and takes any NaN for any other.
inline bool is_near(long double actual, long double expected, long double tolerance = 0) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (actual == expected) return tolerance > 0 || std::signbit(actual) == std::signbit(expected);
  return std::abs(actual - expected) <= tolerance;
}

}  // namespace segfold::test
